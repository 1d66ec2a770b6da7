"""A port that passes each connection on to another."""

from __future__ import annotations

import asyncio
import ssl
from collections.abc import Callable

from graphchaos.gate.port import Port, reset
from graphchaos.network.base import ProxyLink


class Relay(Port):
    def __init__(self, tls: Callable[[], ssl.SSLContext] | None, port: int = 0) -> None:
        super().__init__(tls, port)
        self._joining: set[asyncio.Task[None]] = set()

    def join(self, near: End, behind: ProxyLink) -> End:
        """Gives the far end, which can be written to at once."""
        far = near.other = End(self.transports)
        far.other = near
        task = self._loop.create_task(self._connect(far, behind))
        self._joining.add(task)
        task.add_done_callback(self._joining.discard)
        return far

    async def _connect(self, far: End, behind: ProxyLink) -> None:
        try:
            await self._loop.create_connection(lambda: far, behind.host, behind.port)
        except OSError:
            far.other.end(abruptly=True)

    def close(self) -> None:
        for task in self._joining:
            task.cancel()
        super().close()


class End(asyncio.Protocol):
    """One of a relay's two connections. It takes orders before it has connected."""

    def __init__(
        self, transports: set[asyncio.Transport], on_client: Callable[[End], object] | None = None
    ) -> None:
        self.other: End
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
