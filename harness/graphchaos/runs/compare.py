"""The regression gate: what got worse and what got better between two runs."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from graphchaos.errors import UsageError
from graphchaos.history import words
from graphchaos.results import FORMAT, Change, Comparison, Finding, Run, Trial, Verdict

_NOISE_S = 0.05  # A recovery this much slower is never a slowdown, whatever the ratio.


def baseline_text(run: Run) -> str:
    """Only what `compare` needs and what repeats: no times, ids, paths or messages."""

    def kept(trial: Trial) -> dict[str, Any]:
        fields = {"id", "scenario", "durability", "baseline", "explored", "label", "verdict"}
        causes = sorted({(f.check, f.service or "", f.node or "", f.known) for f in trial.findings})
        findings = [
            {
                "check": check,
                "message": "",
                "service": service or None,
                "node": node or None,
                "known": known,
            }
            for check, service, node, known in causes
        ]
        duplicates = {name: count for name, count in sorted(trial.duplicates.items()) if count}
        stated = trial.model_dump(include=fields, exclude_defaults=True)
        return stated | {k: v for k, v in (("findings", findings), ("duplicates", duplicates)) if v}

    ordered = sorted(run.trials, key=lambda t: (t.scenario, t.durability, t.label, t.id))
    trials = ",\n".join(json.dumps(kept(trial)) for trial in ordered)
    head = json.dumps({"format": FORMAT, "verdict": run.verdict, "network": "any"})
    return f'{head.removesuffix("}")}, "trials": [\n{trials}\n]}}\n'


def compare_runs(old: Run, new: Run, against: str, max_slowdown: float | None = None) -> Comparison:
    if max_slowdown is not None and max_slowdown < 1:
        raise UsageError("--max-slowdown is a ratio of at least 1, such as 1.5")
    before = {trial.id: trial for trial in old.trials}
    changes = list(_missing(old, new))
    for trial in new.trials:
        changes += _changes(before.get(trial.id), trial, max_slowdown)
    if max_slowdown is not None and not any(trial.duration_s for trial in old.trials):
        note = "--max-slowdown needs a results.json: a baseline file holds no times"
        changes.append(Change(kind="inconclusive", scenario="", message=note))
    unfinished = [] if new.complete else ["the new run is incomplete"]
    if not new.trials and not new.shard:
        unfinished.append("the new run has no trials")
    for problem in new.problems or unfinished:
        changes.append(Change(kind="inconclusive", scenario="", message=problem))
    kinds = {change.kind for change in changes}
    verdict: Verdict = (
        "fail" if "worse" in kinds else "inconclusive" if "inconclusive" in kinds else "pass"
    )
    order = ("worse", "inconclusive", "better", "note")
    changes.sort(key=lambda change: order.index(change.kind))
    return Comparison(against=against, verdict=verdict, changes=changes)


def _missing(old: Run, new: Run) -> Iterator[Change]:
    if not new.complete:
        return
    present = {(trial.scenario, trial.durability) for trial in new.trials}
    if new.shard:  # Another shard may have the trials, but each lists all that was planned.
        present = {(scenario.name, mode) for scenario in new.scenarios for mode in scenario.modes}
    ids = {trial.id for trial in new.trials}
    for scenario, mode in dict.fromkeys((trial.scenario, trial.durability) for trial in old.trials):
        where: dict[str, Any] = {"scenario": scenario, "durability": mode}
        was = [t for t in old.trials if (t.scenario, t.durability) == (scenario, mode)]
        gone = [trial for trial in was if trial.id not in ids]
        if (scenario, mode) not in present:
            yield Change(kind="worse", message="missing from the new run", **where)
        elif gone and not new.shard:
            message = f"{words.plural(len(gone), 'trial')} no longer run, such as: {gone[0].label}"
            # With nothing in their place, the faults are no longer tested at all.
            tested = any(
                not t.baseline for t in new.trials if (t.scenario, t.durability) == (scenario, mode)
            )
            yield Change(kind="note" if tested else "inconclusive", message=message, **where)


def _name(finding: Finding) -> str:
    place = " in ".join(filter(None, (finding.service, finding.node)))
    return f"{finding.check} ({place})" if place else finding.check


def _changes(old: Trial | None, new: Trial, max_slowdown: float | None) -> Iterator[Change]:
    def change(kind: Any, message: str) -> Change:
        return Change(
            kind=kind,
            scenario=new.scenario,
            durability=new.durability,
            trial=new.id,
            message=message,
        )

    was = {finding.cause: finding for finding in old.findings} if old else {}
    now = {finding.cause: finding for finding in new.findings}
    # A new trial's known failures have been declared, and there is nothing older to hold them to.
    added = [f for cause, f in now.items() if cause not in was and (old or not f.known)]
    for finding in added:
        yield change("worse", f"new: {_name(finding)}")
    judged = new.verdict in ("pass", "fail")
    for cause, finding in was.items():
        if cause not in now and judged:
            yield change("better", f"gone: {_name(finding)}")
    if new.verdict == "inconclusive" and (old is None or old.verdict != "inconclusive"):
        yield change("inconclusive", f"now inconclusive: {'; '.join(new.reasons)}".rstrip(": "))
    if old is None:
        return
    if new.verdict == "skipped" and old.verdict in ("pass", "fail"):
        yield change("inconclusive", "now skipped")
    if old.verdict == "inconclusive" and new.verdict == "pass":
        yield change("better", "no longer inconclusive")
    for service in sorted(old.duplicates.keys() | new.duplicates.keys()):
        before, after = old.duplicates.get(service, 0), new.duplicates.get(service, 0)
        told = any(f.check == "no_duplicate_effects" and f.service == service for f in added)
        if (after > before and not told) or (judged and 0 < after < before):
            kind = "worse" if after > before else "better"
            yield change(kind, f"duplicates on {service}: {before} → {after}")
    if max_slowdown and old.recovery_s is not None:
        if new.recovery_s is None and judged:
            yield change("worse", f"no longer recovers: the outcome is {new.outcome}")
        elif new.recovery_s and new.recovery_s > max(
            old.recovery_s * max_slowdown, old.recovery_s + _NOISE_S
        ):
            span = f"{words.seconds(old.recovery_s)} → {words.seconds(new.recovery_s)}"
            yield change("worse", f"slower recovery: {span}")
