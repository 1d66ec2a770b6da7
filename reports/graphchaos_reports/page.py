"""report.html: one file that needs no network, and stays small whatever the run's size."""

from __future__ import annotations

import base64
import functools
import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib import resources

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from graphchaos_reports import drawing, leads, overview, remarks, scope, words
from graphchaos_reports.agent_graph import agent_graphs
from graphchaos_reports.breakers import breaker_trials
from graphchaos_reports.charts import summary_charts
from graphchaos_reports.crash_map import CrashMap, as_written, crash_map
from graphchaos_reports.durability import durability
from graphchaos_reports.folder import Record, SavedRun
from graphchaos_reports.output import last_output
from graphchaos_reports.timeline import timeline
from graphchaos_reports.tokens import token_charts

_PAGE_BYTES = 9_000_000
_TIMELINE_BYTES = 6_000_000
_PASSING_TIMELINE_BYTES = 1_000_000  # Keeps a passing exploration quick to render.
_MOST_CAUSES = 100
_MOST_GRAPHS = 12
_MOST_POINTS = 1500
_MOST_CELLS = 9000
_MOST_STUBS = 6000


@dataclass
class Timelines:
    """Those that fit in the page, rendered."""

    by_trial: dict[str, Markup] = field(default_factory=dict)
    anchors: set[str] = field(default_factory=set)
    damaged: int = 0
    stubs: dict[str, Record] = field(default_factory=dict)  # Those with a note in its place.


def warm_up() -> None:
    for name in _templates().list_templates(extensions=["html"]):
        _templates().get_template(name)
    drawing.bars("", [("a", [drawing.Bar(1, "1")])])


def write(run: SavedRun, name: str) -> None:
    """In pieces, since a long run's page would take several times its size in memory."""
    excess = run.write(name, _page(run, _TIMELINE_BYTES)) - _PAGE_BYTES
    # Every other part has a bound of its own, but all of them at once would be too much.
    if excess > 0:
        run.write(name, _page(run, _TIMELINE_BYTES - excess))


def _page(run: SavedRun, timeline_bytes: int) -> Iterator[str]:
    causes = overview.causes(run)
    new = [cause for cause in causes if not cause.finding["known"]]
    known = [cause for cause in causes if cause.finding["known"]]
    reasons, modes = overview.reasons(run), overview.mode_results(run)
    groups = [*new[:_MOST_CAUSES], *reasons[:_MOST_CAUSES], *known[:_MOST_CAUSES]]
    cells = [result.trial for results in modes.values() for result in results.values()]
    maps = list(_crash_maps(run))
    spans = [span for _, each in maps for span in each.spans if span.cell.state != "safe"]
    cited = [group.trial for group in groups]
    cited += [run.by_id[span.cell.trial] for span in spans if span.cell.trial in run.by_id]
    # Where a timeline's link back leads, unless the script knows better. The last entry wins.
    ways_back = {c.trial: f"cell{c.id}" for _, each in maps for c in each.cells if not c.inferred}
    ways_back |= {
        span.cell.trial: f"span{span.cell.id}" for span in spans if not span.cell.inferred
    }
    timelines = _timelines(run, cited, cells, timeline_bytes, ways_back)
    script = _asset("report.js")
    page = _templates().get_template("report.html")
    return page.generate(
        run=run,
        results=run.results,
        headline=overview.headline(run),
        tally=overview.tally(run),
        problems=overview.problems(run),
        causes=new,
        known=known,
        most_causes=_MOST_CAUSES,
        reasons=reasons,
        modes=modes,
        tallies=remarks.tallies(run.trials),
        tested=run.results.get("tested", []),
        guesses=run.results.get("guesses", []),
        injected=scope.injected(run),
        clock=scope.clock(run),
        unreached=scope.not_reached(run),
        code_of=lambda cause: leads.code(cause.finding, run.excerpts),
        output_of=lambda cause: last_output(run.readable_events(cause.trial)),
        maps=maps,
        ways_back=ways_back,
        changes=overview.changes(run.comparison),
        restarts=overview.restarts_from_scratch(run),
        charts=summary_charts(run),
        token_charts=token_charts(run),
        durability=durability(run),
        breakers=breaker_trials(run),
        graphs=agent_graphs(run, causes, _MOST_GRAPHS),
        timelines=timelines,
        style=_asset("report.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _crash_maps(run: SavedRun) -> Iterator[tuple[Record, CrashMap]]:
    points, cells = _MOST_POINTS, _MOST_CELLS
    for number, exploration in enumerate(e for e in run.results["explorations"] if e["planned"]):
        width = len(exploration["columns"]) or 1
        rows = exploration["crash_map"][: min(points, cells // width)]
        points, cells = points - len(rows), cells - len(rows) * width
        events = run.readable_events(as_written(run.trials, exploration["scenario"]))
        shown = exploration | {"crash_map": rows}
        yield exploration, crash_map(shown, run.by_id, events, f"-{number}")


def _timelines(
    run: SavedRun,
    cited: list[Record],
    cells: list[Record],
    room: int,
    ways_back: dict[str | None, str],
) -> Timelines:
    template, shown = _templates().get_template("timeline.html"), Timelines()
    spent = spent_on_passing = 0
    for trial in _by_interest(run, cited, cells):
        if trial.get("same_as") or spent > room or spent_on_passing > _PASSING_TIMELINE_BYTES:
            if len(shown.stubs) < _MOST_STUBS:
                shown.stubs[trial["id"]] = trial
            continue
        drawn, anchor = timeline(run, trial), _anchor(trial["id"])
        text = template.render(
            trial=trial, timeline=drawn, anchor=anchor, back=ways_back.get(trial["id"])
        )
        html = Markup(words.printable(text))
        shown.by_trial[trial["id"]] = html
        shown.anchors.update(f"{anchor}-{row.event}" for row in drawn.rows if row.proof)
        shown.damaged += bool(trial["history"]) and not drawn.rows
        size = len(html.encode())
        spent += size
        spent_on_passing += size if overview.state(trial) == "pass" else 0
    return shown


def _by_interest(run: SavedRun, cited: list[Record], cells: list[Record]) -> Iterator[Record]:
    """What a finding or a change points at, then what did not pass, then the rest."""
    ids = (change.trials[0] for change in overview.changes(run.comparison))
    changed = [run.by_id[id] for id in ids if id and id in run.by_id]
    ranks = ("fail", "known", "inconclusive", "skipped", "pass")
    rest = sorted([*cells, *run.trials], key=lambda trial: ranks.index(overview.state(trial)))
    changed = [trial for trial in changed if overview.state(trial) != "pass"]
    yield from {trial["id"]: trial for trial in (*cited, *changed, *rest)}.values()


def _anchor(trial_id: str) -> str:
    return "trial-" + re.sub(r"[^A-Za-z0-9]", "_", trial_id)


def _breakable(name: str) -> Markup:
    """In a narrow column, a name then wraps between its parts."""
    return Markup("<wbr>").join(re.split(r"(?<=[_:/])", name))


def _asset(name: str) -> Markup:
    file = resources.files("graphchaos_reports") / "templates" / name
    return Markup(file.read_text(encoding="utf-8"))


def _faults_to_paste(trial: Record) -> str:
    faults = [{k: v for k, v in fault.items() if k != "fired"} for fault in trial["faults"]]
    return f"durability: {trial['durability']}\nfaults: {json.dumps(faults, ensure_ascii=False)}"


@functools.cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("graphchaos_reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(
        after_space=lambda text: text.partition(" ")[2],
        anchor=_anchor,
        as_set=set,
        breakable=_breakable,
        clip=words.clip,
        clip_middle=words.clip_middle,
        faults_to_paste=_faults_to_paste,
        notes=overview.trial_notes,
        number=words.number,
        plural=words.plural,
        seconds=words.seconds,
        short_path=words.short_path,
        state=overview.state,
        state_word=overview.state_word,
    )
    environment.tests["startswith"] = str.startswith
    return environment
