"""What a verdict leaves unsaid, in the same words for the terminal and for every report.

Runs that were saved before a field existed lack it, so each such field is read with `get`.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from graphchaos_reports.folder import Record
from graphchaos_reports.words import clip, plural

_MOST_NAMES = 8
_MOST_SCENARIOS = 3
_KINDS = {
    "cancel": "a cancelled run",
    "checkpoint_error": "a failed checkpoint write",
    "corrupt": "a corrupt reply",
    "deploy": "a deploy",
    "diverge": "a different model reply",
    "down": "a refused connection",
    "hang": "an unanswered request",
    "kill": "a kill",
    "late": "a late request",
    "latency": "a slow reply",
    "locked": "a locked database",
    "next_input": "a new message in place of an answer",
    "order": "another order",
    "outage": "an outage",
    "quota": "a rate limit",
    "redeliver": "a redelivered input",
    "refuse": "a refused approval",
    "resend": "a double submit",
    "reset": "a connection reset",
    "restart": "a service restart",
    "resume": "a resume with no answer",
    "rewind": "a rewind",
    "second_worker": "a second worker",
    "status": "an error reply",
    "timeout": "a timeout",
    "toxic": "a network fault",
    "users": "a second user's run",
}


@dataclass
class Tally:
    """Trials with something in common, and what they had."""

    title: str
    lines: list[str]  # The commonest first.


def trial_count(same_as: Sequence[str | None]) -> str:
    """Given each trial's `same_as`. Such as `514 trials (130 run, 384 inferred)`."""
    count, inferred = len(same_as), sum(map(bool, same_as))
    both = f" ({count - inferred:,} run, {inferred:,} inferred)" if inferred else ""
    return plural(count, "trial") + both


def inferred(trial: Record) -> str:
    """Empty for a trial that was run."""
    ran = trial.get("same_as")
    return f"Not run: inferred from trial {ran}, which left the same state." if ran else ""


def tallies(trials: Sequence[Record]) -> list[Tally]:
    """The trials that ended degraded, and the effects that are no finding."""
    judged = [trial for trial in trials if trial["verdict"] in ("pass", "fail")]
    several = len({trial["scenario"] for trial in trials}) > 1
    found = []
    if degraded := [trial for trial in judged if trial["outcome"] == "degraded"]:
        lines = _counted(degraded, "dropped", "finished without a successful", several)
        found.append(Tally(f"{plural(len(degraded), 'trial')} ended degraded", lines))
    if extra := [trial for trial in judged if trial.get("extra")]:
        title = f"{plural(len(extra), 'trial')} had extra side effects that fail no check"
        found.append(Tally(title, _counted(extra, "extra", "had", several)))
    return found


def _counted(trials: list[Record], field: str, verb: str, name_scenarios: bool) -> list[str]:
    scenarios: dict[str, list[str]] = defaultdict(list)
    for trial in trials:
        for phrase in dict.fromkeys(trial.get(field) or ()):
            scenarios[phrase].append(trial["scenario"])
    return [
        f"{plural(len(names), 'trial')} {verb} {clip(phrase, 300)}"
        + (f" ({_some(names, _MOST_SCENARIOS)})" if name_scenarios else "")
        for phrase, names in sorted(scenarios.items(), key=lambda entry: -len(entry[1]))
    ]


def unreached(scenarios: Sequence[Record]) -> list[str]:
    """A line for each set of scenarios that left the same things out."""
    groups: dict[str, list[str]] = defaultdict(list)
    for scenario in scenarios:
        left = scenario.get("unreached") or {}
        parts = [
            f"{kind if names[1:] else kind.removesuffix('s')} {_some(names, _MOST_NAMES)}"
            for kind in ("nodes", "tools", "services")
            if (names := left.get(kind))
        ]
        if parts:
            groups["; ".join(parts)].append(scenario["name"])
    return [f"{_some(names, _MOST_SCENARIOS)}: {what}" for what, names in groups.items()]


def _some(names: Iterable[str], most: int) -> str:
    distinct = [clip(name, 120) for name in dict.fromkeys(names)]
    more = f" and {len(distinct) - most:,} more" if distinct[most:] else ""
    return ", ".join(distinct[:most]) + more


def fault_kind(faults: Iterable[Record]) -> str:
    """Such as `a kill`, or `a kill and a lost reply`."""
    return " and ".join(sorted(set(map(_kind, faults)))) or "no fault"


def is_lost_reply(fault: Record) -> bool:
    return fault["type"] in ("reset", "timeout") and fault.get("stage") == "applied"


def _kind(fault: Record) -> str:
    if fault["type"] == "kill" and fault.get("signal") == "TERM":
        return "a SIGTERM"
    if is_lost_reply(fault):
        return "a lost reply"
    return _KINDS.get(fault["type"], f"the fault {fault['type']}")


def by_fault_kind(trials: Sequence[Record], finding: Record) -> list[tuple[str, str]]:
    """Labelled lines for a finding that several kinds of fault cause. It is the first trial's."""
    kinds = [fault_kind(trial["faults"]) for trial in trials]
    counts = Counter(kinds)
    if len(counts) < 2:
        return []
    lines = [("trials", ", ".join(f"{count:,} with {kind}" for kind, count in counts.items()))]
    fixes = {finding["fix"], ""}
    for kind in list(counts)[1:]:
        alike = (
            each
            for trial, its_kind in zip(trials, kinds, strict=True)
            for each in trial["findings"]
            if its_kind == kind and _cause(each) == _cause(finding)
        )
        other = next(alike, None)
        if other and (other["message"] != finding["message"] or other["fix"] not in fixes):
            fix = "" if other["fix"] in fixes else f" {other['fix']}"
            fixes.add(other["fix"])
            lines.append(("also", f"With {kind}: {other['message'].rstrip('.')}.{fix}"))
    return lines


def _cause(finding: Record) -> tuple[object, ...]:
    return finding["check"], finding["service"], finding["node"]
