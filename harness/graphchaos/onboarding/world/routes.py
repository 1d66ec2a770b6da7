"""What a request to an unknown service does, going by its method and its path."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from graphchaos.common import hints
from graphchaos.history.events import Request
from graphchaos.history.redact import is_redacted
from graphchaos_fakes import Request as Arrived
from graphchaos_fakes.mcp import messages
from graphchaos_fakes.replies import READ_METHODS

_AN_ID = re.compile(r"(?!v[0-9]+([a-z]+[0-9]*)?$).*[0-9%@].*")


@dataclass
class GuessedRoute:
    service: str
    method: str
    path: str
    settings: dict[str, Any] = field(default_factory=dict)
    sent: set[str] = field(default_factory=set)  # The fields of its requests.
    known: dict[str, Any] = field(default_factory=dict)  # Its settings in the catalogue.
    is_looked_up: bool = False  # A task decides to send it by what it has read from that service.

    @property
    def name(self) -> str:
        return f"{self.service} {self.method} {self.path}"

    def fits(self, request: Request) -> bool:
        pattern = "[^/]+".join(map(re.escape, self.path.split("{id}")))
        is_like = (request.service, request.method) == (self.service, self.method)
        return is_like and bool(re.fullmatch(pattern, request.path))

    def study(self, request: Request) -> None:
        with suppress(ValueError, TypeError):
            self.sent.update(map(str, json.loads(request.body)))
        if "effect" in self.known:
            self.settings = {key: value for key, value in self.known.items() if value}
        elif effect := hints.guess_at_route(request.method, self.path):
            self.settings.setdefault("effect", effect)
            self.settings |= {"idempotent": True} if request.method in ("PUT", "DELETE") else {}

    @property
    def seems_to_read(self) -> bool:
        return "effect" not in self.settings or hints.sounds_like_a_read(self.path)

    @property
    def is_a_download(self) -> bool:
        return self.method == "GET" and bool(re.search(r"\.(?!json$)[a-z]{2,4}$", self.path))

    def in_words(self) -> str | None:
        """None for what is no guess: a plain GET."""
        what = {"guessed": "is an effect", "unsure": "may be an effect", None: "is a read"}
        effect = self.settings.get("effect")
        is_known = effect is True or self.known.get("effect") is False
        if is_known or (not effect and self.method in READ_METHODS):
            return None
        safe = ", and is idempotent" if self.settings.get("idempotent") else ""
        return f"{self.method} {self.path} on {self.service} {what[effect]}{safe}"


def route_of(request: Request, made_up: set[str]) -> GuessedRoute:
    """`made_up` are values that we gave the agent, which in a path stand for any."""
    segments = [
        "{id}" if _AN_ID.fullmatch(each) or is_redacted(each) or each in made_up else each
        for each in request.path.split("/")
    ]
    path = re.sub(r"[*?]", "{id}", "/".join(segments))
    return GuessedRoute(request.service, request.method, path)


def beyond_guessing(request: Arrived) -> str | None:
    """An MCP client that gets a made-up reply to its handshake waits for ever."""
    message = messages.decode(request.body)
    if messages.is_request(message) and message["method"] in ("initialize", "server/discover"):
        return (
            "is an MCP server, whose tools cannot be guessed. "
            "In place of its `routes`, give it `kind: mcp` and `tools` or `upstream`"
        )
    return None
