"""HTTP/1.1, plain or over TLS, on one loopback port.

Built on h11 rather than a web framework because faults need the socket itself: to reset it, to
tear a body, and to know how many bytes a reply was.
"""

from __future__ import annotations

import asyncio
import socket
import ssl
import struct
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from urllib.parse import urlsplit

import h11

from graphchaos import limits
from graphchaos.gate.exchange import Client
from graphchaos.network.base import LOOPBACK
from graphchaos_fakes import Reply, Request

_TLS_HANDSHAKE = b"\x16"
_FRAMING = {"content-length", "transfer-encoding", "connection", "keep-alive"}
_REASONS = {status.value: status.phrase for status in HTTPStatus}


class Listener:
    def __init__(
        self,
        on_request: Callable[[Request, Client], None],
        on_problem: Callable[[str], None],
        tls: Callable[[], ssl.SSLContext],
        port: int = 0,
    ) -> None:
        self.on_request = on_request
        self.on_problem = on_problem
        self.connections: set[_Connection] = set()
        self._tls = tls
        self._loop = asyncio.get_running_loop()
        self._greetings: dict[asyncio.Task[None], socket.socket] = {}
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
        context = self._tls() if sock.recv(1, socket.MSG_PEEK) == _TLS_HANDSHAKE else None
        await self._loop.connect_accepted_socket(lambda: _Connection(self), sock, ssl=context)

    def _greeted(self, task: asyncio.Task[None]) -> None:
        sock = self._greetings.pop(task)
        if task.cancelled() or task.exception():
            sock.close()

    def close(self) -> None:
        self._loop.remove_reader(self._sock.fileno())
        self._sock.close()
        for task in self._greetings:
            task.cancel()
        for connection in list(self.connections):
            connection.transport.abort()


class _Connection(asyncio.Protocol):
    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._parser = h11.Connection(h11.SERVER)
        self._head: h11.Request | None = None
        self._body = bytearray()
        self._client: _HttpClient | None = None
        self.transport: asyncio.Transport

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = transport  # type: ignore[assignment]
        self._listener.connections.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._listener.connections.discard(self)
        if self._client:
            self._client.leave()

    def data_received(self, data: bytes) -> None:
        self._parser.receive_data(data)
        self._parse()

    def _parse(self) -> None:
        try:
            while self._client is None and not self.transport.is_closing():
                event = self._parser.next_event()
                if isinstance(event, h11.Request):
                    self._head, self._body = event, bytearray()
                    if self._parser.they_are_waiting_for_100_continue:
                        self.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
                elif isinstance(event, h11.Data):
                    self._body += event.data
                    if len(self._body) > limits.BODY_BYTES:
                        self._reject(f"a request over the limit of {limits.BODY_BYTES:,} bytes")
                elif isinstance(event, h11.EndOfMessage):
                    self._dispatch()
                else:
                    return
        except h11.RemoteProtocolError:
            self._reject("something that is not HTTP/1.1")

    def _reject(self, what: str) -> None:
        self._listener.on_problem(what)
        self.transport.abort()

    def _dispatch(self) -> None:
        assert self._head is not None
        headers = {name.decode(): value.decode("latin-1") for name, value in self._head.headers}
        target = self._head.target.decode("latin-1")
        path, _, query = target.partition("?")
        path = path if path.startswith("/") else urlsplit(path).path or "/"
        request = Request(self._head.method.decode(), path, query, headers, bytes(self._body))
        keep_alive = self._head.http_version == b"1.1" and "close" not in headers.get(
            "connection", ""
        )
        self._client = _HttpClient(self, request.method == "HEAD", keep_alive)
        self._listener.on_request(request, self._client)

    def next_request(self) -> None:
        pipelined = self._parser.trailing_data[0]
        self._parser, self._client = h11.Connection(h11.SERVER), None
        if pipelined:
            self.data_received(pipelined)


class _HttpClient(Client):
    def __init__(self, connection: _Connection, head_only: bool, keep_alive: bool) -> None:
        super().__init__()
        self._connection = connection
        self._head_only = head_only
        self._keep_alive = keep_alive

    def send(self, reply: Reply, *, torn: bool = False) -> None:
        bodiless = reply.status in (204, 304) and not torn
        lines = [f"HTTP/1.1 {reply.status} {_REASONS.get(reply.status, 'Status')}"]
        lines += [f"{k}: {v}" for k, v in reply.headers.items() if k.lower() not in _FRAMING]
        if not bodiless:
            lines.append(f"Content-Length: {max(len(reply.body), torn)}")
        if not self._keep_alive:
            lines.append("Connection: close")
        body = reply.body[: len(reply.body) // 2] if torn else reply.body
        head = "".join(line.replace("\r", " ").replace("\n", " ") + "\r\n" for line in lines)
        data = head.encode("latin-1", "replace") + b"\r\n"
        data += b"" if self._head_only or bodiless else body
        self.sent = len(data)
        self._connection.transport.write(data)
        if torn or not self._keep_alive:
            self.dropped = True
            self._connection.transport.close()
        else:
            self._connection.next_request()

    def reset(self) -> None:
        self.dropped = True
        transport = self._connection.transport
        with suppress(OSError, AttributeError):  # Closing with no linger is what sends the RST.
            sock = transport.get_extra_info("socket")
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        transport.abort()
