"""Keeps a second user's requests out of the history, and finds their data in the first user's."""

from __future__ import annotations

import dataclasses
import json

from graphchaos.common.hints import names_an_id
from graphchaos.formats.second_user import is_marked, is_theirs, marked
from graphchaos.history import events
from graphchaos_fakes import Reply, Request


def marked_part(request: Request) -> str:
    """Empty if nothing in it is the second user's."""
    parts = {f"its header {name}": value for name, value in request.headers.items()}
    parts["its URL"] = f"{request.path}?{request.query}"
    named = (name for name, text in parts.items() if is_marked(text))
    return next(named, "its body" if is_marked(request.body) else "")


def reply_to_them(reply: Reply) -> Reply:
    """A fake gives everyone the same, where a real service gives each user their own."""
    try:
        body = json.dumps(marked(json.loads(reply.body), names_an_id)).encode()
    except ValueError:
        return reply
    return dataclasses.replace(reply, body=body)


def left_out_of(history: list[events.Event]) -> list[events.Event]:
    theirs = {e.id for e in history if isinstance(e, events.Request) and is_theirs(e.task)}

    def is_kept(event: events.Event) -> bool:
        id = event.id if isinstance(event, events.Request) else getattr(event, "request", None)
        return id not in theirs

    return list(filter(is_kept, history)) if theirs else history
