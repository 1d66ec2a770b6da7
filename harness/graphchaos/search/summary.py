"""Groups failing trials by cause, and says in plain words what each comes to."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from graphchaos.history import words
from graphchaos.results import Cause, Exploration, Finding, Run, Trial

_MODES = ("sync", "async", "exit", "own")
_EFFECT_CHECKS = ("no_duplicate_effects", "no_lost_effects", "no_changed_effects")
# What follows from a duplicated or lost effect, or from a run that died, is the same bug.
_CONSEQUENCES = ("effects", "same_state", "state", "outcome", "recovers_within", "no_lost_replies")


def root_findings(trial: Trial) -> Iterator[Finding]:
    explained = any(
        f.check in (*_EFFECT_CHECKS, "completes") and not f.known for f in trial.findings
    )
    for finding in trial.findings:
        if not finding.known and not (explained and finding.check in _CONSEQUENCES):
            yield finding


def _size(trial: Trial) -> tuple[object, ...]:
    """The plainest proof: fewest faults, the safest mode, and right at the effect."""
    last = trial.faults[-1] if trial.faults else {}
    at_effect = str(last.get("at", "")).endswith(":applied")
    mode = _MODES.index(trial.durability) if trial.durability in _MODES else 0
    return (
        len(trial.faults),
        mode,
        last.get("writes") == "lost",
        not at_effect,
        len(trial.findings),
        trial.label,
    )


def find_causes(record: Exploration, trials: list[Trial]) -> list[Cause]:
    trials = [trial for trial in trials if trial.scenario == record.scenario]
    groups: dict[object, list[tuple[Trial, Finding]]] = defaultdict(list)
    for trial in trials:
        for finding in root_findings(trial):
            groups[finding.cause].append((trial, finding))
    causes = []
    for group in groups.values():
        smallest, finding = min(group, key=lambda pair: _size(pair[0]))
        failing = list({trial.id: trial for trial, _ in group}.values())
        summary = _in_words(record, finding, failing, trials)
        causes.append(
            Cause(
                finding=finding, trial=smallest.id, trials=[t.id for t in failing], summary=summary
            )
        )
    return sorted(
        causes, key=lambda cause: (cause.finding.check not in _EFFECT_CHECKS, -len(cause.trials))
    )


def _in_words(
    record: Exploration, finding: Finding, failing: list[Trial], trials: list[Trial]
) -> str:
    who = finding.node or "the agent"
    harm = {
        "no_duplicate_effects": f"{who} can run twice",
        "no_lost_effects": f"{who} can lose its effect on {finding.service}",
        "no_changed_effects": f"{who} can send {finding.service} something else",
        "completes": f"{who} can fail the whole run",
    }.get(
        finding.check, f"{finding.check} can fail" + (f" in {finding.node}" if finding.node else "")
    )
    modes = list(dict.fromkeys(trial.durability for trial in trials))
    hurt = [mode for mode in modes if any(trial.durability == mode for trial in failing)]
    parts = [f"{harm} {_where(record, failing, hurt)}"]
    unproved = {t.durability for t in trials if t.verdict == "inconclusive"}
    unproved |= {entry.partition(":")[0] for entry in record.untried}
    if safe := [mode for mode in modes if mode not in hurt and mode not in unproved]:
        parts.append(f"{' and '.join(safe)} {'prevent' if safe[1:] else 'prevents'} that")
    elif len(hurt) == 3:
        parts.append("no mode prevents that")
    if (
        finding.check == "no_duplicate_effects"
        and "Send an idempotency key" in finding.fix
        and not safe
    ):
        parts.append("it needs an idempotency key")
    return "; ".join(parts)


def _where(record: Exploration, failing: list[Trial], modes: list[str]) -> str:
    if any(not trial.explored for trial in failing):
        return "with no fault added"
    ids = {trial.id for trial in failing}
    counts = []
    for mode in modes:
        rows = [
            [cell for column, cell in row.cells.items() if column.startswith(f"{mode} ")]
            for row in record.crash_map
        ]
        if hits := sum(any(cell.trial in ids for cell in cells) for cells in rows):
            counts.append(f"{hits} of {words.plural(sum(map(bool, rows)), 'point')} under {mode}")
    if counts:
        return f"at {', '.join(counts)}"
    smallest = min(failing, key=_size)
    return f"in {words.plural(len(failing), 'trial')}, such as: {smallest.label}"


def merge_explorations(explorations: list[Exploration], run: Run) -> list[Exploration]:
    merged: dict[str, Exploration] = {}
    for part in explorations:
        whole = merged.setdefault(part.scenario, Exploration(scenario=part.scenario))
        whole.depth = max(whole.depth, part.depth)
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
            alike = [old for old in saved if old.finding.cause == cause.finding.cause and old.file]
            if old := min(alike, key=lambda old: old.trial != cause.trial, default=None):
                cause.file, cause.replays = old.file, old.replays
    return list(merged.values())
