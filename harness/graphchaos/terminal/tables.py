"""The scenario-by-mode table, the crash map and the comparison."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from graphchaos.formats.results import Comparison, Exploration, Run, Trial
from graphchaos.history import words
from graphchaos.runs.folder import saved_events
from graphchaos.terminal.text import styled
from graphchaos_reports.crash_map import MapStep, as_written, crash_map
from graphchaos_reports.map_cells import completed
from graphchaos_reports.words import repeats_left_out

STYLES = {"pass": "green", "fail": "bold red", "inconclusive": "yellow", "skipped": "dim"}
_CELL_STYLES = {"safe": "green", "inconclusive": "yellow", "untried": "dim", "-": "dim"}
_CHANGE_STYLES = {"worse": "bold red", "inconclusive": "yellow", "better": "green", "note": "dim"}
_MOST_MAP_ROWS = 60
_STEP_WIDTH, _CELL_WIDTH = 20, 13
_MOST_CHANGES = 30
_MOST_PASSING_ROWS = 200


def _table(*headings: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for heading in headings:
        table.add_column(styled(heading), overflow="fold")
    return table


def print_modes(out: Console, run: Run) -> None:
    groups: dict[str, dict[str, list[Trial]]] = defaultdict(lambda: defaultdict(list))
    for trial in run.trials:
        groups[trial.scenario][trial.durability].append(trial)
    seen = {trial.durability for trial in run.trials}
    modes = [mode for mode in ("sync", "async", "exit", "own") if mode in seen]
    table = _table("scenario", *modes)
    notable = {t.scenario for t in run.trials if t.verdict != "pass" or t.findings}
    hidden = set([name for name in groups if name not in notable][_MOST_PASSING_ROWS:])
    for scenario in (name for name in groups if name not in hidden):
        table.add_row(styled(scenario), *(_mode_cell(groups[scenario][mode]) for mode in modes))
    if groups:
        out.print()
        out.print(table)
    if hidden:
        out.print(styled(f"… and {len(hidden):,} more that passed, in the report"))


def _mode_cell(trials: list[Trial]) -> Text:
    if not trials:
        return styled("-", "dim")
    counts: Counter[str] = Counter(trial.verdict for trial in trials)
    verdict = next(v for v in ("fail", "inconclusive", "skipped", "pass") if v in counts)
    known = any(finding.known for trial in trials for finding in trial.findings)
    head = styled("known failure" if known and verdict == "pass" else verdict, STYLES[verdict])
    if any(trial.explored for trial in trials):
        return Text.assemble(head, styled(f"  {counts[verdict]} of {len(trials)} trials", "dim"))
    trial = trials[-1]
    notes = (
        []
        if trial.baseline or not trial.outcome or verdict in ("skipped", "inconclusive")
        else [str(trial.outcome)]
    )
    if notes and trial.recovery_s is not None:
        notes[0] += f" in {words.seconds(trial.recovery_s)}"
    for count, noun in (
        (sum(trial.duplicates.values()), "duplicate"),
        (sum((trial.breaker_trips or {}).values()), "trip"),
    ):
        notes += [words.plural(count, noun)] if count else []
    notes += ["from scratch"] if trial.restarts_from_scratch else []
    return Text.assemble(head, styled("".join(f"\n{note}" for note in notes), "dim"))


def _heading(column: str) -> str:
    mode, _, kind = column.partition(" ")
    return f"{mode}\n" + {"landed": "fast saves", "lost": "slow saves"}.get(kind, kind)


def _map_table(steps: list[MapStep], columns: list[str]) -> Table:
    def states(step: MapStep) -> tuple[str, ...]:
        return tuple(cells[0].state if (cells := step.worst(c)) else "-" for c in columns)

    table = _table("step", *(_heading(column) for column in columns))
    # A long map shows each stretch of alike rows as one.
    alike: Callable[[MapStep], object] = states if len(steps) > _MOST_MAP_ROWS else id
    for _, (step, *others) in itertools.groupby(steps, key=alike):
        name = ("  ◆ " if step.kind == "effect" else "") + step.name
        cells = (styled(s, _CELL_STYLES.get(s, "bold red")) for s in states(step))
        table.add_row(styled(name + (f" and {len(others)} more" if others else "")), *cells)
    return table


def print_crash_map(out: Console, exploration: Exploration, run: Run, folder: Path) -> None:
    fields = {"id", "scenario", "baseline", "explored", "history", "same_as", "findings"}
    fields |= {"durability", "verdict", "faults"}
    own = (trial for trial in run.trials if trial.scenario == exploration.scenario)
    trials = {trial.id: trial.model_dump(include=fields) for trial in own}
    written = as_written(trials.values(), exploration.scenario)
    events = saved_events(folder, written["history"] if written else None)
    steps = crash_map(completed(exploration.model_dump(), trials.values()), trials, events).steps

    if steps:
        out.print(styled("\nCrash map", "bold"))
        out.print(styled("The worst of a fault between each node or ◆ effect and the next.", "dim"))
        columns = exploration.columns
        fits = _STEP_WIDTH + _CELL_WIDTH * len(columns) <= out.width
        # Too many columns for the terminal become a table for each mode.
        for _, group in itertools.groupby(columns, lambda c: fits or c.partition(" ")[0]):
            out.print(_map_table(steps, list(group)))
    out.print()
    for cause in exploration.causes:
        out.print(styled(f"{cause.summary}.", "bold"), soft_wrap=True)
    if exploration.repeats:
        out.print(styled(repeats_left_out(exploration.repeats), "dim"), soft_wrap=True)
    if exploration.untried:
        left = f"{len(exploration.untried):,} of {exploration.planned:,} trials"
        out.print(
            styled(f"Not covered: {left}, starting with {exploration.untried[0]}", "yellow"),
            soft_wrap=True,
        )


def print_comparison(out: Console, comparison: Comparison) -> None:
    out.print(styled(f"\nAgainst {comparison.against}", "bold"), soft_wrap=True)
    groups = Counter(
        (c.kind, c.scenario, c.durability or "", c.message) for c in comparison.changes
    )
    table = _table("", "scenario", "mode", "change", "trials")
    for (kind, *cells), count in list(groups.items())[:_MOST_CHANGES]:
        table.add_row(styled(kind, _CHANGE_STYLES[kind]), *map(styled, (*cells, count)))
    out.print(table if groups else styled("Nothing changed."))
    if len(groups) > _MOST_CHANGES:
        out.print(styled(f"… and {len(groups) - _MOST_CHANGES} more"))
