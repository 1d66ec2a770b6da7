"""Whether the agent was told all that it is told with no faults, and nothing else."""

from __future__ import annotations

from collections import Counter

from graphchaos.history import events
from graphchaos.judging.applied import route
from graphchaos.judging.evidence import Evidence
from graphchaos.judging.history_view import HistoryView

_Told = tuple[str, str, int | None, str]


def has_the_usual_replies(evidence: Evidence) -> bool:
    """If so, only the agent itself can have made its state differ."""
    if evidence.is_edited or evidence.alternative or evidence.abandoned:
        return False
    if evidence.is_only_reordered:
        # What else another order may change is weighed where orders are compared.
        return not evidence.reordering.has_a_new_winner(evidence.ledger)
    raised_at = max(
        (end.t for end in evidence.history.of(events.TurnEnded) if end.error), default=0
    )
    if any(raised.t > raised_at for raised in evidence.history.of(events.GraphRaised)):
        return False  # An entry caught the graph's error, and may have put it in its reply.
    for fired in evidence.history.of(events.FaultFired):
        if fired.point is None and fired.request is None and fired.t > raised_at:
            return False  # It struck inside the process, and may have been caught.
    for failure in evidence.failures:
        end = evidence.end_of(failure.request)
        if failure.event and (failure.stayed_failed or end is None or end.status == "ok"):
            return False  # It saw a failure, and may have noted that.
    for applied in evidence.ledger.applied:
        if applied.unknowns and (applied.effect.stored or not applied.request.path.startswith("/")):
            return False  # Its next try may have found the work done, in a way that we do not see.
    first, second, now = map(_kept, (evidence.baseline.first, evidence.baseline.second, evidence))
    if first.keys() != now.keys():
        return False
    return all(_fits(now[task], first[task], second.get(task, [])) for task in first)


def _fits(now: list[_Told], first: list[_Told], second: list[_Told]) -> bool:
    width = 4 if Counter(first) == Counter(second) else 3  # Else the bodies vary by themselves.
    return Counter(each[:width] for each in now) == Counter(each[:width] for each in first)


def _kept(view: HistoryView) -> dict[tuple[int, str | None], list[_Told]]:
    """What the last run of each task was told."""
    told: dict[tuple[int, str | None], list[_Told]] = {}
    for attempt in view.attempts:
        request, reply = attempt.request, attempt.response
        last = view.last_starts.get((request.turn, request.task))
        if isinstance(reply, events.Response) and last and view.sender(request) is last:
            each = (request.service, route(request), reply.status, reply.body)
            told.setdefault((request.turn, request.task), []).append(each)
    return told
