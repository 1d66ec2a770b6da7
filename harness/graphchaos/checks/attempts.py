"""Requests with their fates, and which of them are retries."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from graphchaos.history.events import Event, Hangup, Request, Response
from graphchaos.history.log import History


@dataclass(frozen=True, eq=False)
class Attempt:
    request: Request
    response: Response | None
    hangup: Hangup | None

    @property
    def good(self) -> bool:
        return self.response is not None and self.failure is None

    @property
    def failure(self) -> Event | None:
        """When the client learnt that it had failed. A request cut off by a kill has no fate."""
        reply = self.response
        bad = reply if reply and (reply.spoiled or (reply.status or 0) >= 400) else None
        return min(filter(None, (bad, self.hangup)), key=lambda event: event.t, default=None)

    @property
    def refusal(self) -> Response | None:
        """The error reply, if the client got one."""
        reply = self.response
        return reply if reply and not self.hangup and (reply.status or 0) >= 400 else None


@dataclass(frozen=True)
class Retry:
    failed: Attempt
    failure: Event
    again: Request

    @property
    def pause_s(self) -> float:
        return self.again.t - self.failure.t

    @property
    def events(self) -> list[Event]:
        return [self.failed.request, self.failure, self.again]


def attempts_in(history: History) -> list[Attempt]:
    responses = {event.request: event for event in history.of(Response)}
    hangups = {event.request: event for event in history.of(Hangup)}
    return [Attempt(r, responses.get(r.id), hangups.get(r.id)) for r in history.of(Request)]


def retries_in(attempts: list[Attempt]) -> list[Retry]:
    """The same request again, in the same turn and process, after it failed.

    Each failure has at most one retry, so that twin requests in parallel branches are not taken
    for each other's.
    """
    unretried: dict[tuple[str, int, int], list[tuple[Attempt, Event]]] = defaultdict(list)
    retries = []
    for attempt in attempts:
        request = attempt.request
        earlier = unretried[request.service, request.turn, request.process]
        same = [
            pair for pair in earlier if pair[1].t <= request.t and _same(pair[0].request, request)
        ]
        if same:
            own = [pair for pair in same if pair[0].request.task == request.task]
            failed, failure = pair = (own or same)[0]
            earlier.remove(pair)
            retries.append(Retry(failed, failure, request))
        if failure_event := attempt.failure:
            earlier.append((attempt, failure_event))
            del earlier[:-200]
    return retries


def _same(first: Request, second: Request) -> bool:
    if first.fingerprint and second.fingerprint:
        return first.fingerprint == second.fingerprint
    # A link fault hid its content, and perhaps its path, from us.
    paths_agree = not (first.path and second.path) or first.path == second.path
    return first.task == second.task and paths_agree
