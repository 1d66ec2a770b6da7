"""Ends the agent's TLS before Toxiproxy does its harm.

A toxic cannot tell a handshake from a reply. On encrypted traffic it would stop the handshake, so
no request would land, and the agent would never meet the lost reply that the scenario asks for.
"""

from __future__ import annotations

import asyncio
import ssl
from collections.abc import Callable, Mapping

from graphchaos.gate.port import Port, reset
from graphchaos.network.base import ProxyLink
from graphchaos.processes.ports import LOOPBACK, refusing


class TlsFront(Port, ProxyLink):
    """A link that passes plain text to and from the link behind it."""

    def __init__(self, behind: ProxyLink, tls: Callable[[], ssl.SSLContext], port: int = 0) -> None:
        Port.__init__(self, tls, port)
        ProxyLink.__init__(self, LOOPBACK, self.port)
        self._behind = behind
        self._cuts: set[str] = set()
        self._closed = False
        self._joining: set[asyncio.Task[None]] = set()

    def _protocol(self) -> asyncio.Protocol:
        return _End(self.transports, self._on_client)

    def _on_client(self, near: _End) -> None:
        far = near.other = _End(self.transports)
        far.other = near
        task = self._loop.create_task(self._join(far, near))
        self._joining.add(task)
        task.add_done_callback(self._joining.discard)

    async def _join(self, far: _End, near: _End) -> None:
        try:
            await self._loop.create_connection(lambda: far, self._behind.host, self._behind.port)
        except OSError:
            near.end(abruptly=True)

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
        for task in self._joining:
            task.cancel()
        Port.close(self)


class _End(asyncio.Protocol):
    """One of a relay's two connections. It takes orders before it has connected."""

    def __init__(
        self, transports: set[asyncio.Transport], on_client: Callable[[_End], None] | None = None
    ) -> None:
        self.other: _End
        self._transports = transports
        self._on_client = on_client
        self._transport: asyncio.Transport | None = None
        self._unsent = bytearray()
        self._ended = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        opened: asyncio.Transport = transport  # type: ignore[assignment]
        self._transport = opened
        self._transports.add(opened)
        opened.write(bytes(self._unsent))
        if self._ended:
            opened.close()
        if self._on_client:
            self._on_client(self)

    def data_received(self, data: bytes) -> None:
        self.other.write(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self._transports.discard(self._transport)
        # Toxiproxy's reset reaches the client. A client's would lose what it had just sent.
        self.other.end(abruptly=exc is not None and not self._on_client)

    def write(self, data: bytes) -> None:
        if self._transport is None:
            self._unsent += data
        elif not self._transport.is_closing():
            self._transport.write(data)

    def end(self, *, abruptly: bool) -> None:
        self._ended = True
        if self._transport is None or self._transport.is_closing():
            return
        if abruptly:
            reset(self._transport)
        else:
            self._transport.close()
