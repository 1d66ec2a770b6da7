"""Which requests are retries: the same request again, in one turn and process, after it failed."""

from __future__ import annotations

import json
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from typing import Any
from urllib.parse import parse_qs

from graphchaos.history.events import Event, Request
from graphchaos.judging.attempts import Attempt
from graphchaos.judging.baseline import Baseline
from graphchaos.judging.history_view import HistoryView
from graphchaos.judging.variation import Sample, TextTemplate, sample

_MOST_UNRETRIED = 200
_MOST_TO_ONE_PATH = 50  # Telling a baseline's requests apart takes quadratic time.

Route = tuple[int, str, str, str]  # Turn, service, method, path.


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


def retries_in(view: HistoryView, baseline: Baseline) -> list[Retry]:
    """Each failure has at most one retry, so that parallel twins are not taken for each other's."""
    same = _Sameness(view, baseline)
    unretried: dict[tuple[str, int, int], list[tuple[Attempt, Event]]] = defaultdict(list)
    retries = []
    for attempt in view.attempts:
        request = attempt.request
        earlier = unretried[request.service, request.turn, request.process]
        options = [
            Retry(failed, failure, request)
            for failed, failure in earlier
            if failure.t <= request.t and same(failed.request, request)
            if not any(failure.t < call.t < request.t for call in view.second_calls)
        ]
        if options := [retry for retry in options if not _is_bystander(view, retry)]:
            retry = min(options, key=lambda retry: retry.failed.request.task != request.task)
            earlier.remove((retry.failed, retry.failure))
            retries.append(retry)
        if attempt.failure:
            earlier.append((attempt, attempt.failure))
            del earlier[:-_MOST_UNRETRIED]
    return retries


def _is_bystander(view: HistoryView, retry: Retry) -> bool:
    """A parallel task that was running already knows nothing of the failure."""
    failed, task = retry.failed.request.task, retry.again.task
    if not failed or not task or failed.startswith(task):  # Itself, or its caller.
        return False
    sender = view.sender(retry.again)
    return sender is not None and sender.t < retry.failure.t


class _Sameness:
    """A nonce or a timestamp does not make a request another one. The baseline shows which vary."""

    def __init__(self, view: HistoryView, baseline: Baseline) -> None:
        self._view = view
        self._runs = [(run, _by_route(run)) for run in (baseline.first, baseline.second)]
        self._patterns = cache(self._find_patterns)
        self._template = cache(self._find_template)

    def __call__(self, first: Request, second: Request) -> bool:
        if not first.fingerprint or not second.fingerprint:
            # A link fault hid its content, and perhaps its path, from us.
            paths_agree = not (first.path and second.path) or first.path == second.path
            return first.task == second.task and paths_agree
        if first.fingerprint == second.fingerprint:
            return True
        if first.task != second.task or _route(first) != _route(second):
            return False
        template = self._template(first.id)
        return template is not None and template is self._template(second.id)

    def _find_template(self, request_id: int) -> TextTemplate | None:
        request = self._view.requests[request_id]
        patterns = self._patterns(_route(request))
        content = _content(request, self._view) if patterns else None
        return next((pattern for pattern in patterns if content and pattern.fits(content)), None)

    def _find_patterns(self, route: Route) -> list[TextTemplate]:
        """One for each request of the baseline that varies, and is still unlike all the others."""
        (first, ones), (second, others) = ((run, routes[route]) for run, routes in self._runs)
        if len(ones) != len(others) or len(ones) > _MOST_TO_ONE_PATH:
            return []
        contents = [_content(request, first) for request in ones]
        patterns = [
            TextTemplate([content, _content(other, second)])
            for one, content, other in zip(ones, contents, others, strict=True)
            if one.fingerprint != other.fingerprint and not one.body.endswith("…")  # Seen whole.
        ]
        return [p for p in patterns if sum(map(p.fits, contents)) == 1]


def _route(request: Request) -> Route:
    return request.turn, request.service, request.method, request.path


def _by_route(view: HistoryView) -> dict[Route, list[Request]]:
    routes = defaultdict(list)
    for request in view.requests.values():
        routes[_route(request)].append(request)
    return routes


def _content(request: Request, view: HistoryView) -> Sample:
    body: Any
    text, query = view.reveal([request.body, request.query])
    try:
        body = json.loads(text)
    except (ValueError, RecursionError):
        body = text
    return sample({"query": parse_qs(query), "body": body}, view.span_until(request))
