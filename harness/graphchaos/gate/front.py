"""Ends the agent's TLS before Toxiproxy does its harm.

A toxic cannot tell a handshake from a reply. On encrypted traffic it would stop the handshake, so
no request would land, and the agent would never meet the lost reply that the scenario asks for.
"""

from __future__ import annotations

import asyncio
import ssl
from collections.abc import Callable, Mapping

from graphchaos.gate.port import Port
from graphchaos.gate.relay import End, Relay
from graphchaos.network.base import ProxyLink
from graphchaos.processes.ports import LOOPBACK, refusing


class TlsFront(Relay, ProxyLink):
    """A link that passes plain text to and from the link behind it."""

    def __init__(self, behind: ProxyLink, tls: Callable[[], ssl.SSLContext], port: int = 0) -> None:
        Relay.__init__(self, tls, port)
        ProxyLink.__init__(self, LOOPBACK, self.port)
        self._behind = behind
        self._cuts: set[str] = set()
        self._closed = False

    def _protocol(self) -> asyncio.Protocol:
        return End(self.transports, lambda near: self.join(near, self._behind))

    def add_toxic(self, name: str, kind: str, stream: str, attributes: Mapping[str, int]) -> None:
        self._behind.add_toxic(name, kind, stream, attributes)

    def remove_toxic(self, name: str) -> None:
        self._behind.remove_toxic(name)

    def check(self) -> None:
        self._behind.check()

    def cut(self, name: str) -> None:
        asyncio.run_coroutine_threadsafe(self._set_cuts(name, on=True), self._loop).result()
        self._behind.cut(name)

    def mend(self, name: str) -> None:
        self._behind.mend(name)
        asyncio.run_coroutine_threadsafe(self._set_cuts(name, on=False), self._loop).result()

    async def _set_cuts(self, name: str, *, on: bool) -> None:
        was_cut = bool(self._cuts)
        (self._cuts.add if on else self._cuts.discard)(name)
        if self._closed or was_cut == bool(self._cuts):
            return
        Port.close(self)
        if on:
            self._sock = refusing(self.host, self.port)
        else:
            self._listen(self.port)

    def close(self) -> None:
        """The link behind it has an owner of its own."""
        self._closed = True
        Relay.close(self)
