"""What a verdict covers: the faults that were injected, the clock, and what was not reached."""

from __future__ import annotations

from collections import Counter

from graphchaos_reports import remarks
from graphchaos_reports.folder import SavedRun
from graphchaos_reports.words import plural

_MOST_KINDS = 8


def injected(run: SavedRun) -> str:
    ran, inferred = Counter[str](), Counter[str]()
    for trial in run.trials:
        kinds = {remarks.fault_kind([fault]) for fault in trial["faults"] if fault.get("fired")}
        (inferred if trial.get("same_as") else ran).update(kinds)
    parts = [
        f"{kind} in {plural(ran[kind], 'trial')}"
        + (f" (and {inferred[kind]:,} inferred)" if inferred[kind] else "")
        for kind, _ in (ran + inferred).most_common()
    ]
    if not parts:
        return "Nothing. No fault fired, so this run says nothing about recovery."
    more = f", and {plural(len(parts) - _MOST_KINDS, 'other kind')}" if parts[_MOST_KINDS:] else ""
    text = ", ".join(parts[:_MOST_KINDS]) + more
    unkilled = "" if any(trial["kills"] for trial in run.trials) else " Nothing was killed."
    return f"{text[0].upper()}{text[1:]}.{unkilled}"


def clock(run: SavedRun) -> str:
    scenarios = run.results["scenarios"]
    # A command keeps real time, whatever its scenario asks for.
    in_a_worker = (each for each in scenarios if each["modes"] != ["own"] or each.get("entry"))
    fast = sum(each["clock"] == "fast" for each in in_a_worker)
    if not fast:
        return "Real time."
    where = "" if fast == len(scenarios) else f" in {fast:,} of {len(scenarios):,} scenarios"
    return f"Fast{where}: the agent's waits were skipped, but the times shown include them."


def not_reached(run: SavedRun) -> list[str]:
    scenarios = run.results["scenarios"]
    if lines := remarks.unreached(scenarios):
        return lines
    if scenarios and all(each.get("unreached") for each in scenarios):
        seen = "node, tool and service" if all(each["graph"] for each in scenarios) else "service"
        return [f"Nothing. Every {seen} was reached."]
    return ["Not observed."]
