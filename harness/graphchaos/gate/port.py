"""A loopback port that takes both plain and TLS connections."""

from __future__ import annotations

import asyncio
import socket
import ssl
import struct
from collections.abc import Callable
from contextlib import suppress

from graphchaos.processes.ports import LOOPBACK

_TLS_HANDSHAKE = b"\x16"


class Port:
    def __init__(self, tls: Callable[[], ssl.SSLContext] | None, port: int = 0) -> None:
        self.transports: set[asyncio.Transport] = set()  # Its protocols keep this up to date.
        self._tls = tls
        self._loop = asyncio.get_running_loop()
        self._greetings: dict[asyncio.Task[None], socket.socket] = {}
        self._listen(port)

    def _protocol(self) -> asyncio.Protocol:
        raise NotImplementedError

    def _listen(self, port: int) -> None:
        self._sock = socket.create_server((LOOPBACK, port), backlog=1024)
        self._sock.setblocking(False)
        self.port: int = self._sock.getsockname()[1]
        self._loop.add_reader(self._sock.fileno(), self._accept)

    def _accept(self) -> None:
        with suppress(OSError):
            sock, _ = self._sock.accept()
            sock.setblocking(False)
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            task = self._loop.create_task(self._greet(sock))
            self._greetings[task] = sock
            task.add_done_callback(self._greeted)

    async def _greet(self, sock: socket.socket) -> None:
        readable, fd = asyncio.Event(), sock.fileno()
        self._loop.add_reader(fd, readable.set)
        try:
            await readable.wait()
        finally:
            self._loop.remove_reader(fd)
        is_tls = sock.recv(1, socket.MSG_PEEK) == _TLS_HANDSHAKE
        context = self._tls() if self._tls and is_tls else None
        await self._loop.connect_accepted_socket(self._protocol, sock, ssl=context)

    def _greeted(self, task: asyncio.Task[None]) -> None:
        sock = self._greetings.pop(task)
        if task.cancelled() or task.exception():
            sock.close()

    def close(self) -> None:
        self._loop.remove_reader(self._sock.fileno())
        self._sock.close()
        for task in self._greetings:
            task.cancel()
        self.drop_connections()

    def drop_connections(self) -> None:
        for transport in list(self.transports):
            transport.abort()


def reset(transport: asyncio.Transport) -> None:
    with suppress(OSError, AttributeError):  # Closing with no linger is what sends the RST.
        sock = transport.get_extra_info("socket")
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    transport.abort()
