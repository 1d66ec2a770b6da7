"""Effects, each with what the agent knew of its outcome."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from dataclasses import dataclass, field

from graphchaos.history import events
from graphchaos.history.redact import without_digests
from graphchaos.judging.attempts import Attempt
from graphchaos.judging.history_view import HistoryView
from graphchaos.judging.variation import Sample, sample, without_ids


@dataclass(frozen=True)
class Unknown:
    """The agent did not get a reply, or did not keep it."""

    sent: events.Request
    cause: events.Event
    had_reply: bool
    until: float = math.inf  # When an idempotent replay settled it.


@dataclass(eq=False)
class Applied:
    effect: events.Effect
    request: events.Request
    identity: Sample
    unknowns: list[Unknown] = field(default_factory=list)

    @property
    def kind(self) -> tuple[str, str]:
        """The service and the operation. A route with a `*` holds many operations."""
        operation = self.effect.operation
        return self.effect.service, route(self.request) if "*" in operation else operation

    def shares_task(self, other: Applied) -> bool:
        return _task(self.request) == _task(other.request)

    def unknown_to(self, later: Applied) -> Unknown | None:
        """Why its outcome was unknown when the other was sent, if it was."""
        for unknown in self.unknowns:
            # Its own task knows that it has had no reply. Others learn that when it fails.
            waiting = not unknown.had_reply and _task(unknown.sent) == _task(later.request)
            if (unknown.sent if waiting else unknown.cause).t < later.request.t < unknown.until:
                return unknown
        return None


def _task(request: events.Request) -> tuple[int, str | None]:
    return request.turn, request.task


def route(request: events.Request) -> str:
    path = re.sub(r"(?<=/)\d+(?=/|$)", "…", without_ids(without_digests(request.path)))
    return f"{request.method} {path}"


def applied_in(view: HistoryView) -> list[Applied]:
    """In the order of sending: a slow request can be applied after the one sent in its place."""
    attempts = {attempt.request.id: attempt for attempt in view.attempts}
    replays = defaultdict(list)
    for attempt in view.attempts:
        if attempt.request.key and attempt.good and attempt.response and attempt.response.replayed:
            replays[attempt.request.service, attempt.request.key].append(attempt)
    found = []
    for effect in view.effects:
        request = view.requests[effect.request]
        identity = sample(view.reveal(effect.identity), view.span_until(request))
        carriers = [attempts[request.id], *replays[effect.service, request.key or ""]]
        ends = [*(each.response.t for each in carriers[1:] if each.response), math.inf]
        if effect.stored:  # No key settles it, but its task has, once it has been through again.
            ends[-1] = view.redone_by(request)
        unknowns = (_unknown(view, *each) for each in zip(carriers, ends, strict=True))
        found.append(Applied(effect, request, identity, list(filter(None, unknowns))))
    found.sort(key=lambda applied: applied.request.t)
    rewinds = [start.t for start in view.history.of(events.TurnStarted) if start.how == "rewind"]
    return [each for each in found if not _is_overwritten(each, found, rewinds)]


def _is_overwritten(applied: Applied, every: list[Applied], rewinds: list[float]) -> bool:
    """The agent did not know that it had been applied, and sent one that takes its place."""
    target = applied.kind, applied.effect.replaces
    later = (e for e in every if (e.kind, e.effect.replaces) == target and e is not applied)
    return bool(applied.effect.replaces) and any(
        applied.unknown_to(each) or any(applied.request.t < t < each.request.t for t in rewinds)
        for each in later
    )


def _unknown(view: HistoryView, attempt: Attempt, until: float) -> Unknown | None:
    cause = attempt.failure or view.forgot(attempt.request)
    if cause is None and not attempt.good:
        cause = view.history.events[-1]
    return Unknown(attempt.request, cause, attempt.good, until) if cause else None
