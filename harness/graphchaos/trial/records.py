"""Every watcher's effect becomes the same record, which is all that the judge sees of it."""

from __future__ import annotations

import re
from typing import Any

from graphchaos.common import hints
from graphchaos.history import events
from graphchaos.plugin.services import Service
from graphchaos_fakes import Effect

_LOOPBACK = re.compile(r"127\.0\.0\.1(:\d+)?")
_AN_ID = re.compile(r"(?<=/)(?!v\d+(?:/|$))[^/]*\d[^/]*")


def record_of(
    effect: Effect,
    request: events.Request,
    service: Service,
    identity: dict[str, Any],
    stored: bool,
) -> events.Effect:
    subject = _subject(effect, request, service)
    name, guess = subject.rpartition(" ")[2], effect.guess
    if service.keeps_data and hints.sounds_best_effort(name):
        guess = "unsure"
    return events.Effect(
        request=request.id,
        service=request.service,
        operation=effect.operation,
        identity=identity,
        stored=stored,
        guess=guess,
        opaque=effect.opaque,
        subject=subject,
        likely=hints.likely_answer(request.method, name, guess),
        outcome=effect.outcome,
        replaces=effect.replaces,
        undoes=effect.undoes or request.method == "DELETE",
        content=effect.content,
        serials=list(effect.serials),
        expires=effect.expires,
    )


def _subject(effect: Effect, request: events.Request, service: Service) -> str:
    """A watcher that knows a table or a key gives it after a space, for its service's name."""
    if effect.subject:
        return request.service + effect.subject if effect.subject[0] == " " else effect.subject
    if not request.path.startswith("/"):
        return f"{request.service} {effect.operation}"
    host = request.headers.get("host", "")
    if not host or _LOOPBACK.fullmatch(host):  # It used `NAME_URL`, whose port is the trial's own.
        host = next(iter(service.host_names), request.service)
    route = effect.operation.partition(" ")[2]
    is_a_pattern = (
        route.startswith("/")
        and "{" in route
        and "*" not in route
        and request.path.count("/") == route.count("/")
    )
    path = re.sub(r"\{\w*\}", "*", route) if is_a_pattern else _AN_ID.sub("*", request.path)
    return f"{request.method} {host}{path}"
