"""All that is printed when a run has ended."""

from __future__ import annotations

from collections import Counter
from pathlib import Path

from rich.console import Console
from rich.text import Text

from graphchaos.formats.results import Run
from graphchaos.history import words
from graphchaos.runs.folder import REPORT, SCENARIOS
from graphchaos.terminal import findings, questions, tables
from graphchaos.terminal.text import styled
from graphchaos_reports import remarks

_MOST_LINES = 5


def print_run(out: Console, run: Run, folder: Path) -> None:
    findings.print_findings(out, run, folder)
    findings.print_reasons(out, run)
    questions.print_questions(out, run, folder)
    tables.print_modes(out, run)
    for exploration in run.explorations:
        tables.print_crash_map(out, exploration, run, folder)
    _print_tallies(out, run)
    for title, lines in (("Tested", run.tested), ("Guessed", run.guesses)):
        if lines:
            out.print(styled(f"\n{title}", "bold"))
        for line in _first(lines):
            out.print(styled(f"  {line}"), soft_wrap=True)
    _print_tokens(out, run)
    if run.comparison:
        tables.print_comparison(out, run.comparison)
    out.print()
    for note in (*run.warnings, *run.problems):
        out.print(
            styled(f"Warning: {note}" if note in run.warnings else note, "yellow"), soft_wrap=True
        )
    counts: Counter[str] = Counter(trial.verdict for trial in run.trials)
    tally = ", ".join(
        f"{counts[verdict]:,} {verdict}" for verdict in tables.STYLES if verdict in counts
    )
    took = f" in {words.seconds(run.duration_s)}" if run.duration_s else ""
    verdict = run.comparison.verdict if run.comparison else run.verdict
    notes = (" against the baseline" if run.comparison else "") + (
        "" if run.complete else " (incomplete)"
    )
    head = styled(verdict.upper() + notes, f"bold {tables.STYLES[verdict]}")
    count = remarks.trial_count([trial.same_as for trial in run.trials])
    out.print(Text.assemble(head, f"  {count}{took}: {tally}".rstrip(": ")))
    if (folder / REPORT).exists():
        out.print(styled(f"Report: {folder / REPORT}"), soft_wrap=True)
    if run.worked_out:
        out.print(styled(f"Scenarios, to edit and run: {folder / SCENARIOS}"), soft_wrap=True)
    written = (scenario for scenario in run.scenarios if not scenario.worked_out_for)
    scenarios = [scenario.model_dump(include={"name", "unreached"}) for scenario in written]
    for line in _first([f"Not reached in {line}" for line in remarks.unreached(scenarios)]):
        out.print(styled(line, "yellow"), soft_wrap=True)


def _first(lines: list[str]) -> list[str]:
    more = len(lines) - _MOST_LINES
    return [*lines[:_MOST_LINES], f"… and {more:,} more, in the report"] if more > 1 else lines


def _print_tallies(out: Console, run: Run) -> None:
    fields = {"scenario", "verdict", "outcome", "dropped", "extra"}
    for tally in remarks.tallies([{f: getattr(t, f) for f in fields} for t in run.trials]):
        out.print(styled(f"\n{tally.title}", "bold"))
        for line in _first(tally.lines):
            out.print(styled(f"  {line}"), soft_wrap=True)


def _print_tokens(out: Console, run: Run) -> None:
    lines = []
    for mode in dict.fromkeys(trial.durability for trial in run.trials):
        uses = [
            use for t in run.trials if t.durability == mode for use in (t.tokens or {}).values()
        ]
        spent, wasted = sum(use.input + use.output for use in uses), sum(use.wasted for use in uses)
        priced = [use.wasted_cost for use in uses if use.wasted_cost is not None]
        money = f" (cost {sum(priced):.4f})" if priced and wasted else ""
        lines += [f"{mode} {wasted:,} of {spent:,}{money}"] if uses else []
    if lines:
        out.print(
            styled(f"\nTokens wasted on retries and replays: {'; '.join(lines)}"), soft_wrap=True
        )
