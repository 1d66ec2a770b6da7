"""The regression gate: what got worse and what got better between two runs."""

from __future__ import annotations

import difflib
import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from graphchaos.common.errors import UsageError
from graphchaos.formats.results import FORMAT, Change, Comparison, Finding, Run, Trial, Verdict
from graphchaos.history import words
from graphchaos.plugin.registry import registry

_NOISE_S = 0.05  # A recovery this much slower is never a slowdown, whatever the ratio.
# Their findings name no service or node, and are told apart by what the scenario asked for.
_KNOWN_BY_EXPECTATION = ("custom", "state", "known_failures")
_NOT_KEPT = "not kept in a baseline"

_Key = tuple[str, str, str, str]
_Note = tuple[Any, str]  # A change's kind and message.


def _key(finding: Finding) -> _Key:
    expected = finding.expected if finding.check in _KNOWN_BY_EXPECTATION else ""
    return finding.check, finding.service or "", finding.node or "", expected


def _name(finding: Finding) -> str:
    check, service, node, expected = _key(finding)
    place = " in ".join(filter(None, (service, node))) or expected
    return f"{check} ({place})" if place else check


def baseline_text(run: Run) -> Iterator[str]:
    """Only what `compare` needs and what repeats: no times, paths or messages."""
    ordered = sorted(run.trials, key=lambda t: (t.scenario, t.durability, t.label, t.id))
    head: dict[str, Any] = {"format": FORMAT, "verdict": run.verdict, "network": "any"}
    if run.questions is not None:
        head["questions"] = []
    if run.problems:
        head["problems"] = run.problems
    if cut_short := [each.scenario for each in run.explorations if each.untried]:
        head["explorations"] = [{"scenario": name, "untried": [_NOT_KEPT]} for name in cut_short]
    if run.shard:
        planned = [each.model_dump(include={"name", "modes"}) for each in run.scenarios]
        head |= {"shard": run.shard, "command": run.command, "scenarios": planned}
    yield f'{json.dumps(head).removesuffix("}")}, "trials": [\n'
    for number, trial in enumerate(ordered):
        yield (",\n" if number else "") + json.dumps(_steady_part(trial))
    yield "\n]}\n"


def _steady_part(trial: Trial) -> dict[str, Any]:
    fields = {"id", "scenario", "durability", "baseline", "explored", "label", "verdict"}
    findings = []
    for key, finding in sorted({_key(f): f for f in trial.findings}.items()):
        stated = dict(zip(("check", "service", "node", "expected"), key, strict=True))
        findings.append(_without_blanks(stated | {"known": finding.known}) | {"message": ""})
    return trial.model_dump(include=fields, exclude_defaults=True) | _without_blanks(
        {
            "faults": [{k: f[k] for k in ("type", "signal") if k in f} for f in trial.faults],
            "findings": findings,
            "reasons": [_NOT_KEPT] if trial.reasons else [],
            "duplicates": _without_blanks(dict(sorted(trial.duplicates.items()))),
            "lost": _without_blanks(dict(sorted(trial.lost.items()))),
            "content": trial.content,
            "checks": trial.checks,
        }
    )


def _without_blanks(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value}


def compare_runs(old: Run, new: Run, against: str, max_slowdown: float | None = None) -> Comparison:
    if max_slowdown is not None and not max_slowdown >= 1:
        raise UsageError("--max-slowdown is a ratio of at least 1, such as 1.5")
    changes = [
        Change(kind=kind, scenario="", message=message)
        for kind, message in _about_the_runs(old, new, max_slowdown)
    ]
    before, after = _by_mode(old), _by_mode(new)
    timed_before, timed_after = _timed(old), _timed(new)
    for scenario, mode in before | after:
        was, now = before.get((scenario, mode), []), after.get((scenario, mode), [])
        where: dict[str, Any] = {"scenario": scenario, "durability": mode}
        for kind, message in _no_longer_tested(was, now, new):
            changes.append(Change(kind=kind, message=message, **where))
        for check in _turned_off(was, now):
            changes.append(Change(kind="worse", message=f"{check} was turned off", **where))
        by_id, usual = {trial.id: trial for trial in was}, _worst_of(was)
        written = [trial for trial in now if not trial.explored]
        was_plain = bool(_kinds_explored(was)) and not _goes_beyond_the_default(was)
        for trial in now:
            same = by_id.get(trial.id)
            notes = [*(_changed(same, trial) if same else _added(usual, trial))]
            if same and max_slowdown:
                notes += _slower(timed_before[same.id], timed_after[trial.id], max_slowdown)
            if not same and was_plain and _goes_beyond_the_default([*written, trial]):
                # The baseline cannot show that anything got worse.
                why = "under a kind of fault that the baseline did not try"
                notes = [("note", f"{message}, {why}") for _, message in notes]
            if old.questions is None and trial.questions and not trial.doubts:
                # The baseline passed this on a guess, so nothing has got worse.
                notes = [("note" if k == "inconclusive" else k, message) for k, message in notes]
            changes += [Change(kind=k, message=m, trial=trial.id, **where) for k, m in notes]
    kinds = {change.kind for change in changes}
    verdict: Verdict = (
        "fail" if "worse" in kinds else "inconclusive" if "inconclusive" in kinds else "pass"
    )
    order = ("worse", "inconclusive", "better", "note")
    changes.sort(key=lambda change: order.index(change.kind))
    return Comparison(against=against, verdict=verdict, changes=changes)


def _by_mode(run: Run) -> dict[tuple[str, str], list[Trial]]:
    groups = defaultdict(list)
    for trial in run.trials:
        groups[trial.scenario, trial.durability].append(trial)
    return groups


def _timed(run: Run) -> dict[str, Trial]:
    """By a trial's id, the one that has its times. An inferred trial has none of its own."""
    by_id = {trial.id: trial for trial in run.trials}
    return {id: by_id.get(trial.same_as or id, trial) for id, trial in by_id.items()}


def _about_the_runs(old: Run, new: Run, max_slowdown: float | None) -> Iterator[_Note]:
    for problem in new.problems or ([] if new.complete else ["the new run is incomplete"]):
        yield "inconclusive", problem
    if new.shard and new.complete:
        yield "note", f"this is only shard {new.shard}: compare the merged run too"
    elif new.complete and not _proves_something(new):
        yield "inconclusive", "the new run proved nothing"
    if not old.complete or (old.shard != new.shard if old.shard else not old.trials):
        yield "inconclusive", "the baseline is not a whole run, so it cannot show what is missing"
    if max_slowdown is not None:
        for run in (old, new):
            if run.trials and not any(trial.duration_s or trial.recovery_s for trial in run.trials):
                yield "inconclusive", "--max-slowdown needs a results.json: a baseline has no times"
                break


def _proves_something(run: Run) -> bool:
    """A baseline that only prepared other trials has tested nothing."""
    faulted = {(t.scenario, t.durability) for t in run.trials if not t.baseline}
    return any(
        trial.verdict == "fail"
        or bool(trial.questions)
        or (
            trial.verdict == "pass"
            and not (trial.baseline and (trial.scenario, trial.durability) in faulted)
        )
        for trial in run.trials
    )


def _no_longer_tested(was: list[Trial], now: list[Trial], new: Run) -> Iterator[_Note]:
    ids = {trial.id for trial in now}
    gone = [trial for trial in was if trial.id not in ids]
    if not gone or not new.complete:
        return
    if new.shard:  # Another shard may have the trials, but each lists all that was planned.
        if not any(
            s.name == was[0].scenario and was[0].durability in s.modes for s in new.scenarios
        ):
            yield "worse", "missing from the new run"
        elif any(trial.explored for trial in gone) and new.command != "explore":
            yield "inconclusive", "the baseline explored this scenario, and the new run did not"
        return
    if not now:
        yield "worse", "missing from the new run"
        return
    # Points come and go as a graph changes, and faults get edited. A narrower search is different.
    narrower = _kinds_explored(was) - _kinds_explored(now) or any(
        each.untried for each in new.explorations if each.scenario == was[0].scenario
    )
    untested = narrower or all(trial.baseline for trial in now)
    message = f"{words.plural(len(gone), 'trial')} no longer run, such as: {gone[0].label}"
    yield "inconclusive" if untested else "note", message


def _turned_off(was: list[Trial], now: list[Trial]) -> list[str]:
    """A baseline that lists no checks shows at least those that had findings."""
    on_now = next((trial.checks for trial in now if trial.checks is not None), None)
    failed = {f.check for trial in was for f in trial.findings if f.check in registry().checks}
    on_before = failed.union(*(trial.checks or () for trial in was))
    return [] if on_now is None else sorted(on_before.difference(on_now))


def _kinds_explored(trials: list[Trial]) -> set[tuple[str, ...]]:
    """What the search added to the written faults, such as ("kill",) or ("kill", "status")."""

    def kinds(trial: Trial) -> Counter[str]:
        return Counter(f"{fault.get('type')} {fault.get('signal')}" for fault in trial.faults)

    written = sum((kinds(trial) for trial in trials if not trial.explored), Counter[str]())
    return {tuple(sorted((kinds(t) - written).elements())) for t in trials if t.explored}


def _goes_beyond_the_default(trials: list[Trial]) -> bool:
    """Whether a search added a kind of fault beyond the core families."""
    usual = {name for name, strategy in registry().strategies.items() if strategy.default}
    return any(
        kind.partition(" ")[0] not in usual for each in _kinds_explored(trials) for kind in each
    )


def _worst_of(trials: list[Trial]) -> Trial | None:
    """Every finding and the highest counts that a scenario had in one mode."""
    if not trials:
        return None
    duplicates: Counter[str] = Counter()
    for trial in trials:
        duplicates |= Counter(trial.duplicates)
    findings = {_key(finding): finding for trial in trials for finding in trial.findings}
    return trials[0].model_copy(
        update={"findings": list(findings.values()), "duplicates": dict(duplicates)}
    )


def _added(usual: Trial | None, new: Trial) -> Iterator[_Note]:
    """A trial with a new id. Editing a fault must not let a known failure grow unseen."""
    seen = {_key(finding) for finding in usual.findings} if usual else set()
    added = [f for f in new.findings if not f.known or (usual and _key(f) not in seen)]
    yield from (("worse", f"new: {_name(finding)}") for finding in added)
    if new.verdict == "fail" and not added:
        yield "worse", "now fails"
    if usual:
        yield from (note for note in _duplicates(usual, new, added) if note[0] == "worse")
    else:
        yield from (("note", f"new known failure: {_name(f)}") for f in new.findings if f.known)
    if _unproved(new):
        yield _now_inconclusive(new)


def _changed(old: Trial, new: Trial) -> Iterator[_Note]:
    was = {_key(finding): finding for finding in old.findings}
    now = {_key(finding): finding for finding in new.findings}
    added = [finding for key, finding in now.items() if key not in was]
    yield from (("worse", f"new: {_name(finding)}") for finding in added)
    for key, finding in was.items():
        if key not in now and _judged(new):
            yield "better", f"gone: {_name(finding)}"
        elif key in now and finding.known and not now[key].known:
            yield "worse", f"no longer a known failure, and still fails: {_name(finding)}"
    if new.verdict == "fail" and all(finding.known for finding in new.findings):
        yield "worse", "now fails"
    yield from _duplicates(old, new, added)
    yield from _content(old, new)
    for service in sorted({key[1] for key in was.keys() & now if key[0] == "no_lost_effects"}):
        if (before := old.lost.get(service, 0)) < (after := new.lost.get(service, 0)):
            yield "worse", f"lost effects on {service}: {before} → {after}"
    if _unproved(new):
        yield ("note", "still inconclusive") if _unproved(old) else _now_inconclusive(new)
    elif new.verdict == "skipped" and old.verdict != "skipped":
        yield "note" if _unproved(old) else "inconclusive", "now skipped"
    elif _unproved(old) and new.verdict == "pass":
        yield "better", "no longer inconclusive"


def _slower(old: Trial, new: Trial, max_slowdown: float) -> Iterator[_Note]:
    if old.recovery_s is not None:
        if new.recovery_s is None and _judged(new) and new.outcome:
            yield "worse", f"no longer recovers: the outcome is {new.outcome}"
        elif (new.recovery_s or 0) > max(old.recovery_s * max_slowdown, old.recovery_s + _NOISE_S):
            span = f"{words.seconds(old.recovery_s)} → {words.seconds(new.recovery_s or 0)}"
            yield "worse", f"slower recovery: {span}"


def _duplicates(old: Trial, new: Trial, added: list[Finding]) -> Iterator[_Note]:
    for service in sorted(old.duplicates.keys() | new.duplicates.keys()):
        before, after = old.duplicates.get(service, 0), new.duplicates.get(service, 0)
        told = any(f.check == "no_duplicate_effects" and f.service == service for f in added)
        if (after > before and not told) or (_judged(new) and 0 < after < before):
            kind = "worse" if after > before else "better"
            yield kind, f"duplicates on {service}: {before} → {after}"


def _content(old: Trial, new: Trial) -> Iterator[_Note]:
    """No check can know whether the new amount is right, so a person is told."""
    if old.content is None or new.content is None:
        return
    gone = [each for each in old.content if each not in new.content]
    for now in (each for each in new.content if each not in old.content):
        operation = now.partition(" (")[0]
        alike = [each for each in gone if each.partition(" (")[0] == operation]
        if was := next(iter(difflib.get_close_matches(now, alike, 1, 0)), None):
            gone.remove(was)
        yield "note", f"an effect's content changed: {was} → {now}" if was else f"new effect: {now}"
    yield from (("note", f"effect gone: {was}") for was in gone)


def _unproved(trial: Trial) -> bool:
    """A failure outranks its trial's reasons, but an old failure must not hide new ones."""
    return trial.verdict == "inconclusive" or (trial.verdict == "fail" and bool(trial.reasons))


def _judged(trial: Trial) -> bool:
    return trial.verdict != "skipped" and not _unproved(trial)


def _now_inconclusive(trial: Trial) -> _Note:
    return "inconclusive", f"now inconclusive: {'; '.join(trial.reasons)}".rstrip(": ")
