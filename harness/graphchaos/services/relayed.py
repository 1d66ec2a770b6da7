"""What the kinds that run a real server have in common, less all that is slow to import."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from graphchaos.plugin.services import Service
from graphchaos.plugin.stores import DataFake
from graphchaos.scenario.variables import SERVER_PARTS
from graphchaos_fakes import Effect, Fake, Request

Effects = Iterable[tuple[Request | None, Effect]]


class Malformed(Exception):
    """Bytes that are not of the protocol. The message completes "NAME was sent"."""


class RelayedService(Service):
    has_url = keeps_data = holds_sessions = True
    url_parts = SERVER_PARTS
    needs_graph = False

    def fake(self, seed: int) -> Fake:
        return RelayedStore()


class RelayedStore(DataFake):
    """The relay looks at the data itself, so that no other write can come in between."""

    def __init__(self) -> None:
        super().__init__()
        self.writers: dict[int, Request] = {}  # Those that changed the data, by their id.
        self.read_end_state: Callable[[], Awaitable[Effects]] | None = None
        self.drop_connections: Callable[[], None] = lambda: None

    def restart(self) -> None:
        self.drop_connections()

    async def look(self, request: Request) -> bool:
        return id(request) in self.writers

    async def net_effects(self) -> Effects:
        return await self.read_end_state() if self.read_end_state else ()


def readable(value: bytes) -> str:
    try:
        text = value.decode()
    except UnicodeDecodeError:
        return f"\\x{value.hex()}"
    return f"\\x{value.hex()}" if "\0" in text else text


def exact_json(text: str) -> Any:
    """A number that a float would round stays text."""

    def number(digits: str) -> float | str:
        value = float(digits)
        significant = digits.lower().partition("e")[0].replace(".", "").strip("-0")
        is_exact = (len(significant) <= 15 and abs(value) < 1e300) or repr(value) == digits
        return value if is_exact else digits

    return json.loads(text, parse_float=number, parse_constant=str)
