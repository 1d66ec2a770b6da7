"""All that is printed when a run has ended."""

from __future__ import annotations

import sys
from collections import Counter
from pathlib import Path
from shlex import quote

from rich.console import Console
from rich.text import Text

from graphchaos.formats.results import Run
from graphchaos.history import words
from graphchaos.runs.folder import REPORT, SCENARIOS
from graphchaos.terminal import briefs, findings, questions, tables
from graphchaos.terminal.text import styled
from graphchaos_reports import remarks

_MOST_LINES = 5


def print_run(out: Console, run: Run, folder: Path, *, verbose: bool = False) -> None:
    if verbose:
        _print_details(out, run, folder)
    most = sys.maxsize if verbose else _MOST_LINES
    if run.command == "verify":
        briefs.print_verified(out, run)
    else:
        briefs.print_briefs(out, run)
        findings.print_reasons(out, run, verbose=verbose)
    questions.print_questions(out, run, folder)
    if run.command == "run" or verbose:
        tables.print_modes(out, run)
    if run.comparison:
        tables.print_comparison(out, run.comparison)
    out.print()
    for line in _first(run.tested, most):
        out.print(styled(line), soft_wrap=True)
    if guessed := _guessed_effects(run):
        advice = "If that is wrong, say so under `assume` in chaos.yaml."
        out.print(styled(f"We guessed that {guessed} must happen once. {advice}"), soft_wrap=True)
    warnings = [f"Warning: {warning}" for warning in run.warnings]
    for line in (*_first(warnings, most), *_first(run.problems, most), *_first(_not_reached(run))):
        out.print(styled(line, "yellow"), soft_wrap=True)
    out.print(_verdict_line(run, verbose=verbose), soft_wrap=True)
    if (folder / REPORT).exists():
        out.print(styled(f"Report: {folder / REPORT}"), soft_wrap=True)
    if run.worked_out:
        out.print(styled(f"Scenarios, to edit and run: {folder / SCENARIOS}"), soft_wrap=True)
    if briefs.shown_briefs(run):
        more = "" if verbose else f"For the proof: chaos report -v {quote(str(folder))}  "
        is_usual = folder.parent == Path("chaos-runs")
        verify = "chaos verify" + ("" if is_usual else f" {quote(str(folder))}")
        out.print(styled(f"{more}After a fix: {verify}"), soft_wrap=True)


def _print_details(out: Console, run: Run, folder: Path) -> None:
    findings.print_findings(out, run, folder)
    for exploration in run.explorations:
        tables.print_crash_map(out, exploration, run, folder)
    _print_tallies(out, run)
    if run.guesses:
        out.print(styled("\nGuessed", "bold"))
    for line in run.guesses:
        out.print(styled(f"  {line}"), soft_wrap=True)
    _print_tokens(out, run)


def _guessed_effects(run: Run) -> str:
    shown = {id for brief in briefs.shown_briefs(run) for id in brief.trials}
    found = (f.guessed for trial in run.trials if trial.id in shown for f in trial.findings)
    return ", ".join(dict.fromkeys(filter(None, found)))


def _not_reached(run: Run) -> list[str]:
    written = (each for each in run.scenarios if not each.worked_out_for)
    scenarios = [scenario.model_dump(include={"name", "unreached"}) for scenario in written]
    lines = remarks.unreached(scenarios) if run.command != "verify" else []
    return [f"Not reached in {line}" for line in lines]


def _verdict_line(run: Run, *, verbose: bool) -> Text:
    verdict = run.final_verdict
    notes = " against the baseline" * bool(run.comparison) + " (incomplete)" * (not run.complete)
    head = styled(verdict.upper() + notes, f"bold {tables.STYLES[verdict]}")
    count = remarks.trial_count([trial.same_as if verbose else None for trial in run.trials])
    took = f" in {words.seconds(run.duration_s)}" if run.duration_s else ""
    counts: Counter[str] = Counter(trial.verdict for trial in run.trials)
    counts = Counter(each.state for each in run.verified) if run.command == "verify" else counts
    order = (*tables.STYLES, "fixed", "still failing", "hidden")
    tally = ", ".join(f"{counts[name]:,} {name}" for name in order if name in counts)
    return Text.assemble(head, f"  {count}{took}: {tally}".rstrip(": "))


def _first(lines: list[str], most: int = _MOST_LINES) -> list[str]:
    more = len(lines) - most
    return [*lines[:most], f"… and {more:,} more, in the report"] if more > 1 else lines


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
