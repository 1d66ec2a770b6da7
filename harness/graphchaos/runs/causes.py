"""Groups failing trials by cause, and says in plain words what each comes to."""

from __future__ import annotations

import typing
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping

from graphchaos.formats.points import Point
from graphchaos.formats.results import (
    Cause,
    Cell,
    CellState,
    CrashRow,
    Exploration,
    Finding,
    Run,
    Trial,
)
from graphchaos.plugin.checks import Check
from graphchaos.plugin.registry import registry
from graphchaos.plugin.services import KEY_ADVICE
from graphchaos_reports.leads import after
from graphchaos_reports.remarks import fault_kind
from graphchaos_reports.words import listed

COMMON = ("no_model_timeout", "no_result")  # Nearly every agent has these.
# Each of these is one bug, wherever it shows.
APP_WIDE = (*COMMON, "lost_after_reply", "no_stream_deadline")
_MODES = ("sync", "async", "exit", "own")


def _harm(finding: Finding) -> str:
    """A saved run may have findings of a plug-in that is not here."""
    check = registry().checks.get(finding.check)
    return check.harm if check else ""


def _is_about_effects(finding: Finding) -> bool:
    check = registry().checks.get(finding.check)
    return bool(check and check.harm and not check.needs_evidence)


def root_findings(trial: Trial) -> Iterator[Finding]:
    """Leaves out those that another of the trial's findings explains."""
    new = [finding for finding in trial.findings if not finding.known]
    for finding in new:
        check = registry().checks.get(finding.check)
        others = [other for other in new if other is not finding]
        follows = check and check.follows and any(_harm(o) for o in others if not _follows(o))
        is_the_same_error = finding.code == "refused_history" and any(
            other.check == "valid_conversation" for other in others
        )
        if not follows and not is_the_same_error:
            yield finding


def _follows(finding: Finding) -> bool:
    check = registry().checks.get(finding.check)
    return bool(check and check.follows)


def bug_of(finding: Finding) -> Hashable:
    """Equal for findings that one change would fix, in whichever scenario."""
    if finding.blame:
        return finding.blame
    if finding.code in APP_WIDE:
        return finding.code
    anonymous = None if finding.service or finding.node else finding.expected
    return *finding.cause, finding.code, anonymous


def size(trial: Trial) -> tuple[object, ...]:
    """The plainest proof: fewest faults, really run, the safest mode, and right at the effect."""
    last = trial.faults[-1] if trial.faults else {}
    at_effect = Point.named(str(last.get("at", ""))).edge in ("applied", "effect")
    mode = _MODES.index(trial.durability) if trial.durability in _MODES else 0
    family = registry().strategies.get(last.get("type", ""))
    return (
        len(trial.faults),
        trial.same_as is not None,
        mode,
        last.get("writes") == "lost",
        not at_effect,
        len(trial.findings),
        not (family and family.default),  # A kill explains itself better than a cancel does.
        trial.label,
    )


def find_causes(record: Exploration, trials: list[Trial]) -> list[Cause]:
    trials = [trial for trial in trials if trial.scenario == record.scenario]
    groups: dict[object, list[tuple[Trial, Finding]]] = defaultdict(list)
    for trial in trials:
        for finding in root_findings(trial):
            groups[bug_of(finding)].append((trial, finding))
    causes = []
    for group in groups.values():
        smallest, finding = min(group, key=lambda pair: size(pair[0]))
        failing = list({trial.id: trial for trial, _ in group}.values())
        summary = _in_words(record, [finding for _, finding in group], failing, trials)
        causes.append(
            Cause(
                finding=finding, trial=smallest.id, trials=[t.id for t in failing], summary=summary
            )
        )
    return sorted(
        causes, key=lambda cause: (not _is_about_effects(cause.finding), -len(cause.trials))
    )


def _in_words(
    record: Exploration, findings: list[Finding], failing: list[Trial], trials: list[Trial]
) -> str:
    finding = findings[0]
    who = finding.node or "the agent"
    harm = _harm(finding).format(who=who, service=finding.service) or (
        f"the check {finding.check} fails" + (f" in {finding.node}" if finding.node else "")
    )
    modes = list(dict.fromkeys(trial.durability for trial in trials))
    hurt = [mode for mode in modes if any(trial.durability == mode for trial in failing)]
    when = after(trial.model_dump(include={"faults"}) for trial in failing)
    parts = [
        f"{harm} {when[0].lower()}{when[1:]}"
        + (f" under {listed(hurt, 'and')}" if modes[1:] else "")
    ]
    spared = [mode for mode in modes if mode not in hurt]
    if safe := [mode for mode in spared if _withstood(record, mode, failing, trials)]:
        parts.append(f"{' and '.join(safe)} {'prevent' if safe[1:] else 'prevents'} that")
    elif len(hurt) == 3:
        parts = [f"{harm} {when[0].lower()}{when[1:]}", "no mode prevents that"]
    if any(KEY_ADVICE in each.fix for each in findings) and not safe:
        parts.append("it needs an idempotency key")
    return "; ".join(parts)


def _withstood(record: Exploration, mode: str, failing: list[Trial], trials: list[Trial]) -> bool:
    """Whether a mode met every kind of fault that did this harm, and nothing is left open."""
    own = [trial for trial in trials if trial.durability == mode]
    met = {fault_kind(trial.faults) for trial in own if trial.verdict in ("pass", "fail")}
    cells = (cell for row in record.crash_map for cell in _cells(row, mode))
    return (
        all(fault_kind(trial.faults) in met for trial in failing)
        and all(trial.verdict != "inconclusive" for trial in own)
        and all(cell.state != "untried" for cell in cells)  # Another shard has it.
        and not any(entry.startswith(f"{mode}:") for entry in record.untried)
    )


def _cells(row: CrashRow, mode: str) -> list[Cell]:
    return [cell for column, cell in row.cells.items() if column.startswith(f"{mode} ")]


def merge_explorations(explorations: list[Exploration], run: Run) -> list[Exploration]:
    merged: dict[str, Exploration] = {}
    for part in explorations:
        whole = merged.setdefault(part.scenario, Exploration(scenario=part.scenario))
        whole.depth = max(whole.depth, part.depth)
        whole.plan = whole.plan or part.plan
        whole.untried = list(dict.fromkeys([*whole.untried, *part.untried]))
        whole.columns = list(dict.fromkeys([*whole.columns, *part.columns]))
        whole.causes += part.causes
        rows = {(row.point, row.nth): row for row in whole.crash_map}
        for row in part.crash_map:
            if (row.point, row.nth) not in rows:
                whole.crash_map.append(row.model_copy(deep=True))
                continue
            cells = rows[row.point, row.nth].cells
            for column, cell in row.cells.items():
                if (
                    column not in cells
                    or cells[column].state == "untried"
                    or cell.state not in ("untried", "safe")
                ):
                    cells[column] = cell
    for whole in merged.values():
        saved, whole.causes = whole.causes, find_causes(whole, run.trials)
        tried = sum(trial.explored for trial in run.trials if trial.scenario == whole.scenario)
        whole.planned = tried + len(whole.untried)
        for cause in whole.causes:
            alike = [
                old for old in saved if bug_of(old.finding) == bug_of(cause.finding) and old.file
            ]
            if old := min(alike, key=lambda old: old.trial != cause.trial, default=None):
                cause.file, cause.replays = old.file, old.replays
    return list(merged.values())


def cell_state(trial: Trial, checks: Mapping[str, Check]) -> CellState:
    """For the crash map. A known failure is still shown for what it is."""
    cells = [checks[f.check].cell if f.check in checks else "failed" for f in trial.findings]
    if not cells:
        return "safe" if trial.verdict == "pass" else "inconclusive"
    return min(cells, key=typing.get_args(CellState).index)
