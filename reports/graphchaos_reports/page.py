"""report.html: one file that needs no network, and stays small whatever the run's size."""

from __future__ import annotations

import base64
import functools
import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib import resources

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from graphchaos_reports import drawing, leads, map_cells, overview, remarks, scope, words
from graphchaos_reports.agent_graph import agent_graphs
from graphchaos_reports.breakers import breaker_trials
from graphchaos_reports.charts import summary_charts
from graphchaos_reports.crash_map import CrashMap, as_written, crash_map
from graphchaos_reports.durability import durability
from graphchaos_reports.folder import Record, SavedRun
from graphchaos_reports.output import last_output
from graphchaos_reports.recommendation import recommend
from graphchaos_reports.selection import scenarios_in_turn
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
_MOST_LOST_REPLIES = 100
_CODE_SPAN = re.compile(r"`([^`\n]+)`")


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
    maps, breakers = list(_crash_maps(run)), breaker_trials(run)
    examples = [cell for _, each in maps for cell in each.examples if cell.state != "safe"]
    cited = [group.trial for group in groups]
    cited += [run.by_id[cell.trial] for cell in examples if cell.trial in run.by_id]
    cited += [way.trial for cause in new[:_MOST_CAUSES] for way in cause.triggers]
    featured = [each.trial for each in breakers[0]]
    featured += [result.trial for results in modes.values() for result in results.values()]
    # Where a timeline's link back leads, unless the script knows better. The last entry wins.
    ways_back = {c.trial: f"cell{c.id}" for _, each in maps for c in each.cells if not c.inferred}
    ways_back |= {cell.trial: f"span{cell.id}" for cell in examples if not cell.inferred}
    timelines = _timelines(run, cited, featured, timeline_bytes, ways_back)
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
        mode_totals=overview.mode_totals(run),
        tallies=remarks.tallies(run.trials),
        tested=run.results.get("tested", []),
        guesses=run.results.get("guesses", []),
        injected=scope.injected(run),
        clock=scope.clock(run),
        unreached=scope.not_reached(run),
        code_of=lambda cause: leads.code(cause.finding, run.excerpts),
        output_of=lambda cause: last_output(run.readable_events(cause.trial)),
        maps=maps,
        most_lost_replies=_MOST_LOST_REPLIES,
        ways_back=ways_back,
        changes=overview.changes(run.comparison),
        restarts=overview.restarts_from_scratch(run),
        charts=summary_charts(run),
        token_charts=token_charts(run),
        durability=durability(run),
        recommendation=recommend(run),
        breakers=breakers,
        graphs=agent_graphs(run, causes, _MOST_GRAPHS),
        timelines=timelines,
        style=_asset("report.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _crash_maps(run: SavedRun) -> Iterator[tuple[Record, CrashMap]]:
    points, cells = _MOST_POINTS, _MOST_CELLS
    for number, saved in enumerate(e for e in run.results["explorations"] if e["planned"]):
        exploration = map_cells.completed(saved, run.trials)
        width = len(exploration["columns"]) or 1
        rows = exploration["crash_map"][: min(points, cells // width)]
        points, cells = points - len(rows), cells - len(rows) * width
        events = run.readable_events(as_written(run.trials, exploration["scenario"]))
        replies = exploration["lost_replies"][:_MOST_LOST_REPLIES]
        shown = exploration | {"crash_map": rows, "lost_replies": replies}
        yield exploration, crash_map(shown, run.by_id, events, f"-{number}")


def _timelines(
    run: SavedRun,
    cited: list[Record],
    featured: list[Record],
    room: int,
    ways_back: dict[str | None, str],
) -> Timelines:
    """`cited` trials prove a finding. `featured` ones are linked from a table or a chart."""
    template, shown = _templates().get_template("timeline.html"), Timelines()
    linked = {trial.get("same_as") or trial["id"] for trial in (*cited, *featured)}
    stands_for = defaultdict(list)
    for trial in run.trials:
        stands_for[trial.get("same_as")].append(trial)
    spent = spent_on_passing = 0
    for trial in _by_interest(run, cited, featured):
        is_filler = overview.state(trial) == "pass" and trial["id"] not in linked
        is_full = spent > room or (is_filler and spent_on_passing > _PASSING_TIMELINE_BYTES)
        if trial.get("same_as") or is_full:
            if len(shown.stubs) < _MOST_STUBS:
                shown.stubs[trial["id"]] = trial
            continue
        drawn, anchor = timeline(run, trial), _anchor(trial["id"])
        text = template.render(
            trial=trial,
            timeline=drawn,
            anchor=anchor,
            back=ways_back.get(trial["id"]),
            description=run.descriptions.get(trial["scenario"]),
            stands_for=stands_for[trial["id"]],
        )
        html = Markup(words.printable(text))
        shown.by_trial[trial["id"]] = html
        shown.anchors.update(f"{anchor}-{row.event}" for row in drawn.rows if row.proof)
        shown.damaged += bool(trial["history"]) and not drawn.rows
        size = len(html.encode())
        spent += size
        spent_on_passing += size if is_filler else 0
    return shown


def _by_interest(run: SavedRun, cited: list[Record], featured: list[Record]) -> Iterator[Record]:
    """What a finding or a change points at, then what did not pass, then the rest."""
    ids = (change.trials[0] for change in overview.changes(run.comparison))
    changed = [run.by_id[id] for id in ids if id and id in run.by_id]
    changed = [trial for trial in changed if overview.state(trial) != "pass"]
    ranks = ("fail", "known", "inconclusive", "skipped", "pass")
    rest = [*scenarios_in_turn(_those_that_ran(run, featured)), *scenarios_in_turn(run.trials)]
    rest.sort(key=lambda trial: ranks.index(overview.state(trial)))
    ordered = (*_those_that_ran(run, cited), *changed, *rest)
    yield from {trial["id"]: trial for trial in ordered}.values()


def _those_that_ran(run: SavedRun, trials: list[Record]) -> list[Record]:
    """A link to an inferred trial leads to the one that it was inferred from."""
    ran = (run.by_id.get(trial.get("same_as"), trial) for trial in trials)
    return list({trial["id"]: trial for trial in ran}.values())


def _anchor(trial_id: str) -> str:
    return "trial-" + re.sub(r"[^A-Za-z0-9]", "_", trial_id)


def _breakable(name: str) -> Markup:
    """In a narrow column, a name then wraps between its parts."""
    return Markup("<wbr>").join(re.split(r"(?<=[_:/])", name))


def _with_code(text: str) -> Markup:
    """Our messages put names between backticks. All else in them stays text."""
    return Markup(_CODE_SPAN.sub(r"<code>\1</code>", str(escape(text))))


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
        listed=words.listed,
        notes=overview.trial_notes,
        number=words.number,
        plural=words.plural,
        repeats_left_out=words.repeats_left_out,
        seconds=words.seconds,
        short_path=words.short_path,
        state=overview.state,
        state_word=overview.state_word,
        with_code=_with_code,
    )
    environment.tests["startswith"] = str.startswith
    return environment
