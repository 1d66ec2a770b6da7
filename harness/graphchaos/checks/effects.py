"""Side effects: none twice, none lost, none changed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from graphchaos.checks.baseline import Tally
from graphchaos.checks.case import Case, NoEvidence
from graphchaos.checks.duplicate_advice import advice
from graphchaos.faults import Rewind
from graphchaos.history import events, words
from graphchaos.history.events import Effect
from graphchaos.results import Finding


@dataclass(frozen=True)
class Duplicate:
    applied: list[Effect]
    right: int  # How many of them there should be.


@dataclass(frozen=True)
class Shortfall:
    missing: Effect  # From the baseline.
    instead: Effect | None


def duplicates(case: Case) -> Iterator[Duplicate]:
    stated = case.scenario.expect.effects or {}
    for (_, service, _), tallies in case.tallies.items():
        found = [Duplicate(t.applied, max(len(t.right), 1)) for t in tallies]
        yield from (each for each in found if len(each.applied) > each.right)
        if case.faults:
            yield from _redone_differently(case, tallies)
        elif stated.get(service) != case.effect_counts[service]:
            for tally in tallies:
                yield from _repeats(case, tally)


def _repeats(case: Case, tally: Tally) -> Iterator[Duplicate]:
    """With no faults: the very same request again, or the same effect from a task run again."""
    identical = defaultdict(list)
    for effect in tally.applied:
        identical[case.requests[effect.request].fingerprint].append(effect)
    repeated = [effects for effects in identical.values() if len(effects) > 1]
    yield from (Duplicate(effects, 1) for effects in repeated)
    for effect in tally.applied if not repeated else ():
        request = case.requests[effect.request]
        rerun = case.last_starts.get((request.turn, request.task))
        later = [
            e for e in tally.applied if rerun and request.t < rerun.t <= case.requests[e.request].t
        ]
        if again := [e for e in later if case.requests[e.request].task == request.task]:
            yield Duplicate([effect, again[0]], 1)
            return


def _redone_differently(case: Case, tallies: list[Tally]) -> Iterator[Duplicate]:
    """A replayed or retried task that charges another amount has still charged twice."""
    applied = [effect for tally in tallies for effect in tally.applied]
    right = sum(len(tally.right) for tally in tallies)
    if not 0 < right < len(applied) or _is_edited(case):
        return
    usual = [effect for tally in tallies if tally.right for effect in tally.applied]
    for new in (t.applied[0] for t in tallies if len(t.applied) == 1 and not t.right):
        for other in usual:
            if _stands_for(case, case.requests[other.request], case.requests[new.request]):
                yield Duplicate(sorted([other, new], key=lambda effect: effect.t), 1)
                break


def _stands_for(case: Case, one: events.Request, other: events.Request) -> bool:
    """Whether two runs of one task sent these at the same place in its code."""
    if one.task is None or one.task != other.task or case.sender(one) is case.sender(other):
        return False
    # A run that fails may send something more, such as an apology, before it is retried.
    return one.process != other.process or _place(case, one) == _place(case, other)


def _place(case: Case, request: events.Request) -> int:
    """How many other requests its run had sent to that service."""
    run = case.sender(request)
    earlier = (
        r for r in case.requests.values() if r.t < request.t and r.service == request.service
    )
    return len({r.fingerprint for r in earlier if case.sender(r) is run} - {request.fingerprint})


def _is_edited(case: Case) -> bool:
    """A rewind with an update asks for other effects than the baseline's."""
    return any(isinstance(fault, Rewind) and fault.update is not None for fault in case.faults)


def shortfalls(case: Case) -> Iterator[Shortfall]:
    for (turn, _, _), tallies in case.tallies.items():
        new = iter([tally.applied[0] for tally in tallies if not tally.right])
        for tally in tallies if turn in case.returned else ():
            for missing in tally.right[len(tally.applied) :]:
                yield Shortfall(missing, next(new, None))


def _require_effects(case: Case) -> None:
    if not case.tallies:
        raise NoEvidence("no side effect was seen, with or without faults")


def _require_comparison(case: Case) -> None:
    _require_effects(case)
    if not any(turn in case.returned for turn, _, _ in case.tallies):
        raise NoEvidence("no turn with a side effect returned")


def no_duplicate_effects(case: Case, _: bool) -> Iterator[Finding]:
    _require_effects(case)
    for duplicate in duplicates(case):
        # A slow request can be applied after the one that was sent in its place.
        sent = sorted((case.requests[e.request] for e in duplicate.applied), key=lambda r: r.t)
        request, again = sent[duplicate.right - 1 : duplicate.right + 1]
        why, first = advice(case, request, again), duplicate.applied[0]
        applied = f"{first.service} applied {words.effect(first)}"
        yield case.finding(
            f"{applied} {words.times(len(sent))}" + (f"; {why.cause}" if why.cause else ""),
            expected=f"it is applied {words.times(duplicate.right)}",
            fix=why.fix,
            proof=[*duplicate.applied, *case.causes_between(request, again), why.proof],
            about=again,
        )


def no_lost_effects(case: Case, _: bool) -> Iterator[Finding]:
    _require_comparison(case)
    for shortfall in shortfalls(case):
        missing = shortfall.missing
        if shortfall.instead is None and not case.reports(missing.service, missing.turn):
            failures = [a.failure for a in case.attempts if a.request.turn == missing.turn]
            failure = next(filter(None, reversed(failures)), None)
            faults = [f for f in case.history.of(events.FaultFired) if f.turn <= missing.turn]
            yield case.finding(
                f"turn {missing.turn} returned without {words.effect(missing)} on "
                f"{missing.service}, and reported no error for it",
                expected="the effect is applied, or the error log names the service",
                fix=_fix_for_loss(failure),
                proof=[*faults[-1:], failure, case.returned[missing.turn]],
                about=case.baseline.first.requests[missing.request],
            )


def _fix_for_loss(failure: events.Event | None) -> str:
    how = failure.spoiled if isinstance(failure, events.Response) else None
    if how in ("invalid_tool_json", "cut_stream", "unknown_tool"):
        return (
            "The model's reply was broken, so no tool ran. Check the reply, and its "
            "`invalid_tool_calls`, and ask the model again."
        )
    return "Retry it, or log the failure in state and give that path as observe.errors."


def no_changed_effects(case: Case, _: bool) -> Iterator[Finding]:
    _require_comparison(case)
    if _is_edited(case):
        return
    for shortfall in shortfalls(case):
        if changed := shortfall.instead:
            yield case.finding(
                f"{changed.service} applied {words.effect(changed)}",
                expected=f"{words.effect(shortfall.missing)}, as with no faults",
                fix="Decide its values in an earlier step, so that they are in a checkpoint. "
                "If they may differ, narrow the service's `identity`.",
                proof=[*case.history.of(events.FaultFired)[:1], changed],
                about=case.requests[changed.request],
            )


def effects(case: Case, counts: dict[str, int]) -> Iterator[Finding]:
    for service, count in counts.items():
        applied = [effect for effect in case.history.of(Effect) if effect.service == service]
        if len(applied) != count:
            hits = case.history.of(events.CacheHit) if len(applied) < count else []
            yield case.finding(
                f"{service} applied {words.plural(len(applied), 'effect')}"
                + "".join(f"; {words.describe(hit)}" for hit in hits[:1]),
                expected=words.plural(count, "effect"),
                fix="A cached node does not run, so keep effects out of it." if hits else "",
                proof=[*applied, *hits[:1]] or [case.last_ending],
                about=case.requests[applied[-1].request] if applied else None,
                service=service,
            )
