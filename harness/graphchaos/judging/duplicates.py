"""A trial's duplicates: those against its baseline, or those that a baseline has itself."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

from graphchaos.judging.applied import Applied
from graphchaos.judging.evidence import Evidence
from graphchaos.judging.ledger import Duplicate


def duplicates(evidence: Evidence) -> list[Duplicate]:
    found = [each for each in evidence.ledger.duplicates if not _is_meant(evidence, each)]
    found += [] if evidence.faults else _with_no_faults(evidence)
    return [each for each in found if not _is_repeatable(evidence, each)]


def _is_repeatable(evidence: Evidence, duplicate: Duplicate) -> bool:
    first, again = duplicate.first.effect, duplicate.again.effect
    is_the_same = (first.replaces, first.identity) == (again.replaces, again.identity)
    return bool(again.replaces and is_the_same) or evidence.answer_for(again) == "repeatable"


def is_asked_anew(evidence: Evidence, first: Applied, later: Applied) -> bool:
    """A search had the user ask again. Nobody has said whether that is the same order."""
    again = (each.t for each in evidence.abandoned if each.sent_again and evidence.explored)
    return any(first.request.t < t < later.request.t for t in again)


def _is_meant(evidence: Evidence, duplicate: Duplicate) -> bool:
    """The two differ, and the agent had reason to make them."""
    first, again = duplicate.first, duplicate.again
    differ = first.identity.leaves != again.identity.leaves
    if is_asked_anew(evidence, first, again):
        return differ or bool(first.request.key and again.request.key)
    other = evidence.alternative
    is_later = bool(evidence.abandoned) and first.request.turn < again.request.turn
    return bool(differ and is_later and other and other.has(again) and not other.has(first))


def _with_no_faults(evidence: Evidence) -> Iterator[Duplicate]:
    """The very same request again in one turn, or the same effect from a task that ran again."""
    stated = evidence.scenario.expect.effect_counts
    counts = Counter(effect.service for effect in evidence.effects)
    identical: dict[object, list[Applied]] = defaultdict(list)
    unrepeated: dict[object, list[Applied]] = defaultdict(list)
    for applied, place in sorted(
        evidence.ledger.places.items(), key=lambda each: each[0].request.t
    ):
        request = applied.request
        if stated.get(request.service) == counts[request.service]:
            continue
        turn = evidence.run_of(request.turn, request.task)
        alike = identical[turn, applied.kind, request.fingerprint]
        in_task = unrepeated[turn, applied.kind, request.task]
        redone = (e for e in in_task if e.unknown_to(applied) and place.template.fits(e.identity))
        # Equal rows or lines may be meant, and many come from one request.
        if alike and not applied.effect.stored:
            yield Duplicate(alike[0], applied, alike)
        elif first := next(redone, None):
            in_task.remove(first)
            yield Duplicate(first, applied, [first, applied])
        alike.append(applied)
        in_task += [applied] if applied.unknowns else []
