"""The proof of each finding, and the reasons why trials proved nothing."""

from __future__ import annotations

import shlex
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from rich.console import Console
from rich.text import Text

from graphchaos.formats.results import Cause, Finding, Run, Trial
from graphchaos.history import words
from graphchaos.runs.folder import saved_events
from graphchaos.terminal.text import short_path, styled
from graphchaos_reports import leads, remarks
from graphchaos_reports.folder import Record
from graphchaos_reports.output import last_output

_FEW_REASONS, _MOST_REASONS = 4, 12


class _Shown(NamedTuple):
    """What a finding is shown with, from the rest of its run."""

    folder: Path
    excerpts: list[Record]


def _line(out: Console, label: str, text: str, style: str = "") -> None:
    """Left to the terminal to wrap, so that paths and commands can be copied whole."""
    indented = text.replace("\n", "\n" + " " * 12)
    out.print(
        Text.assemble(styled(f"  {label:<10}", "dim"), styled(indented, style)), soft_wrap=True
    )


def _modes(trials: list[Trial]) -> str:
    return ", ".join(dict.fromkeys(trial.durability for trial in trials))


def _print_finding(
    out: Console,
    shown: _Shown,
    finding: Finding,
    title: str,
    trials: list[Trial],
    replay: str | None,
) -> None:
    """The finding is that of the first trial. What to do comes first, and the proof after."""
    found = finding.model_dump()
    records = [trial.model_dump(include={"faults", "findings"}) for trial in trials]
    out.print()
    out.print(
        Text.assemble(styled(f"FAIL {finding.check}", "bold red"), styled(f"  {title}")),
        soft_wrap=True,
    )
    out.print(styled(f"  {leads.sentence(found, *records)}", "bold"), soft_wrap=True)
    if not leads.says_it_all(found, records[0]):
        _line(out, "happened", finding.message)
    if code := leads.code(found, shown.excerpts):
        _line(out, "where", code.place)
        for line, text in zip(code.lines, code.text.splitlines(), strict=False):
            _line(out, "", text, "bold" if line.marked else "dim")
    if finding.fix:
        _line(out, "fix", finding.fix, "green")
    if replay:
        _line(out, "replay", replay, "cyan")
    _line(out, "faults", trials[0].label)
    _line(out, "expected", finding.expected)
    for index, evidence in enumerate(finding.evidence):
        _line(out, "" if index else "events", f"{evidence.t:7.3f}s  {evidence.text}")
    for label, text in remarks.by_fault_kind(records, found):
        _line(out, label, text)
    if printed := last_output(saved_events(shown.folder, trials[0].history)):
        _line(out, "output", printed, "dim")


def print_findings(out: Console, run: Run, folder: Path) -> None:
    shown = _Shown(folder, [excerpt.model_dump() for excerpt in run.excerpts])
    by_id = {trial.id: trial for trial in run.trials}
    explored = {exploration.scenario for exploration in run.explorations}
    for cause in (cause for exploration in run.explorations for cause in exploration.causes):
        _print_cause(out, cause, [by_id[id] for id in cause.trials if id in by_id], shown)
    groups: dict[tuple[object, ...], list[tuple[Trial, Finding]]] = defaultdict(list)
    for trial in run.trials:
        for finding in trial.findings:
            if finding.known or trial.scenario not in explored or finding.check == "known_failures":
                anonymous = None if finding.service or finding.node else finding.expected
                groups[finding.known, trial.scenario, finding.cause, anonymous].append(
                    (trial, finding)
                )
    for (known, *_), group in groups.items():
        if not known:
            trial, finding = group[0]
            trials = list({trial.id: trial for trial, _ in group}.values())
            title = f"{trial.scenario} under {_modes(trials)}"
            _print_finding(out, shown, finding, title, trials, trial.replay)
    knowns = [group for (known, *_), group in groups.items() if known]
    if knowns:
        out.print(styled("\nKnown failures", "bold"))
    for group in knowns:
        trial, finding = group[0]
        where = f"{trial.scenario} under {_modes([trial for trial, _ in group])}"
        out.print(styled(f"  {where}: {finding.check}: {finding.message}"), soft_wrap=True)


def _print_cause(out: Console, cause: Cause, trials: list[Trial], shown: _Shown) -> None:
    smallest = next((trial for trial in trials if trial.id == cause.trial), None)
    if smallest:
        title = f"{smallest.scenario}: {words.plural(len(trials), 'trial')} under {_modes(trials)}"
        replay = (
            shlex.join(["chaos", "run", short_path(shown.folder / cause.file)])
            if cause.file
            else None
        )
        others = [trial for trial in trials if trial is not smallest]
        _print_finding(out, shown, cause.finding, title, [smallest, *others], replay)
        if cause.replays is False:
            _line(out, "flaky", "a second run with the same faults did not fail this way", "yellow")


def print_reasons(out: Console, run: Run, *, verbose: bool) -> None:
    groups: dict[tuple[str, str], list[Trial]] = defaultdict(list)
    for trial in run.trials:
        kind = "skipped" if trial.verdict == "skipped" else "inconclusive"
        is_shown = verbose or kind == "inconclusive" or not trial.explored
        for reason in trial.doubts if trial.reasons and is_shown else ():
            groups[kind, reason].append(trial)
    most = _MOST_REASONS if verbose else _FEW_REASONS
    for (kind, reason), trials in list(groups.items())[:most]:
        title = styled(f"\n{kind.upper()}", "dim" if kind == "skipped" else "bold yellow")
        names = list(dict.fromkeys(trial.scenario for trial in trials))
        where = ", ".join(names[:3]) + (f" and {len(names) - 3} more" if names[3:] else "")
        out.print(Text.assemble(title, styled(f"  {where} under {_modes(trials)}")), soft_wrap=True)
        text = reason.replace(str(Path.cwd()) + "/", "").replace("\n", "\n  ")
        out.print(styled(f"  {text}"), soft_wrap=True)
    if len(groups) > most:
        out.print(styled(f"\n… and {len(groups) - most} more reasons, in the report"))
