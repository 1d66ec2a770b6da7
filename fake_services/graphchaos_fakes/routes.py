"""The `http` kind: the user's own routes, an upstream that they run, or both."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from graphchaos_fakes.base import Effect, Fake, Reply, Request, Setup
from graphchaos_fakes.bodies import graphql_operation, grouped, parsed_body
from graphchaos_fakes.replays import Replays
from graphchaos_fakes.replies import (
    READ_METHODS,
    json_reply,
    reason,
    retry_after_header,
    route_to_paste,
    text_reply,
)
from graphchaos_fakes.resources import ResourceStore
from graphchaos_fakes.routing import Endpoint, Router, query_pairs

if TYPE_CHECKING:
    from graphchaos_fakes.settings import Route

_BODILESS_STATUSES = (204, 205, 304)
_FRAMING_HEADERS = ("content-length", "transfer-encoding")


class Http(Fake):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._router = Router(setup.routes)
        self._replays = Replays()
        self._store = ResourceStore()
        self._annotated: dict[int, Request] = {}  # By id, which holding the request keeps unique.

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Copies only what a request can change: the routes may run to megabytes."""
        twin = copy.copy(self)
        twin._replays, twin._store = copy.deepcopy((self._replays, self._store), memo)
        twin._annotated = dict(self._annotated)
        return twin

    @property
    def has_effects(self) -> bool:
        return any(route.effect or route.resource for route in self.setup.routes)

    def handle(self, request: Request) -> Reply | None:
        endpoint = self._endpoint(request)
        if self.setup.upstream and not (endpoint and endpoint.route.states_reply):
            return None
        if endpoint is None:
            return replace(self.error(request, 404), unhandled=route_to_paste(request))
        route = endpoint.route
        if earlier := self._replays.earlier_reply(endpoint, request):
            reply = replace(earlier, effect=None, changed=False, replayed=True)
        elif endpoint.operation:
            reply = self._store.serve(route, endpoint.operation, request)
            if route.operation and route.effect == "unsure":  # Only its words say that it reads.
                reply = _with_effect(route, request, reply)
        else:
            reply = _with_effect(route, request, _stated_reply(route))
        if reply.status < 400:
            self._replays.note(endpoint, request, reply)
        return reply

    def annotate(self, request: Request, reply: Reply) -> Reply:
        endpoint = self._endpoint(request)
        if endpoint is None or reply.status >= 400:
            return reply
        is_replay = self._replays.earlier_reply(endpoint, request) is not None
        # A stream is annotated again at its end, by when other writes may have overtaken it.
        if id(request) not in self._annotated:
            self._annotated[id(request)] = request
            self._replays.note(endpoint, request, reply)
        if is_replay:
            return replace(reply, replayed=True)
        return _with_effect(endpoint.route, request, reply)

    def end_state(self) -> Iterable[tuple[Request | None, Effect]]:
        return self._store.changes()

    def error(self, request: Request, code: int, retry_after: float | None = None) -> Reply:
        return json_reply({"error": reason(code)}, code, retry_after_header(retry_after))

    def only_reads(self, request: Request) -> bool:
        endpoint = None if self.setup.upstream else self._endpoint(request)
        if endpoint is None or endpoint.route.effect:
            return False
        return not endpoint.operation or request.method in READ_METHODS

    def idempotency_key(self, request: Request) -> str | None:
        endpoint = self._endpoint(request)
        return self._replays.key(endpoint, request) if endpoint else None

    def key_is_implied(self, request: Request) -> bool:
        endpoint = self._endpoint(request)
        return endpoint is not None and self._replays.is_implied(endpoint, request)

    def _endpoint(self, request: Request) -> Endpoint | None:
        endpoint = self._router.find(request)
        if endpoint and self.setup.upstream and not endpoint.route.resource:
            return endpoint._replace(operation=None)  # The upstream keeps the items.
        return endpoint


def _with_effect(route: Route, request: Request, reply: Reply) -> Reply:
    is_a_query = isinstance(route.effect, str) and graphql_operation(request) == "query"
    applies = route.effect and reply.status < 400 and not is_a_query
    return replace(reply, effect=_effect(route, request)) if applies else reply


def _effect(route: Route, request: Request) -> Effect:
    body = parsed_body(request)
    identity: dict[str, Any] = {"route": f"{request.method} {request.path}", "body": body}
    if request.query:
        # Apart from the path, so that one varying parameter can be ignored by itself.
        identity["query"] = grouped(query_pairs(request.query))
    guess = route.effect if isinstance(route.effect, str) else ""
    guess = "guessed" if guess and graphql_operation(request) == "mutation" else guess
    # HTTP lets a PUT be repeated, even with another time in its body.
    is_a_put = route.idempotent and request.method == "PUT"
    replaces = f"{request.path}?{request.query}" if is_a_put else ""
    operation = f"{request.method} {route.path}"
    return Effect(operation, identity, body, route.identity, guess, replaces=replaces)


def _stated_reply(route: Route) -> Reply:
    if route.status in _BODILESS_STATUSES:
        reply = Reply(route.status)
    elif route.text is not None:
        reply = text_reply(route.text, route.status)
    else:
        reply = json_reply(route.json_body if route.has_json else {}, route.status)
    headers = {name.lower(): (name, value) for name, value in reply.headers.items()}
    headers |= {name.lower(): (name, value) for name, value in route.headers.items()}
    kept = dict(header for name, header in headers.items() if name not in _FRAMING_HEADERS)
    return replace(reply, headers=kept)
