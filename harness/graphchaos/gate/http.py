"""HTTP/1.1, plain or over TLS, on one loopback port.

Built on h11 rather than a web framework because faults need the socket itself: to reset it, to
tear a body, and to know how many bytes a reply was.
"""

from __future__ import annotations

import asyncio
import ssl
from collections import Counter
from collections.abc import Callable
from http import HTTPStatus
from urllib.parse import urlsplit

import h11

from graphchaos.formats import limits
from graphchaos.gate.client import Client
from graphchaos.gate.headers import decoded, folded, unfolded
from graphchaos.gate.port import Port, reset
from graphchaos.plugin.faults import Passage
from graphchaos_fakes import Reply, Request

_FRAMING = {"content-length", "transfer-encoding", "connection", "keep-alive"}
_REASONS = {status.value: status.phrase for status in HTTPStatus}


class Listener(Port):
    def __init__(
        self,
        on_request: Callable[[Request, Client], None],
        on_problem: Callable[[str], None],
        tls: Callable[[], ssl.SSLContext],
        port: int = 0,
    ) -> None:
        super().__init__(tls, port)
        self.on_request = on_request
        self.on_problem = on_problem

    def _protocol(self) -> asyncio.Protocol:
        return _HttpConnection(self)


class _HttpConnection(asyncio.Protocol):
    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._parser = h11.Connection(h11.SERVER)
        self._head: h11.Request | None = None
        self._body = bytearray()
        self._client: _HttpClient | None = None
        self._last_client: _HttpClient | None = None
        self._request_bytes = 0  # Since the last request that came whole.
        self._carried: Counter[int] = Counter()
        self.transport: asyncio.Transport

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = transport  # type: ignore[assignment]
        self._listener.transports.add(self.transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._listener.transports.discard(self.transport)
        if self._last_client and self._request_bytes:  # The next one was cut off.
            self._last_client.on_passage(Passage("upstream", self._request_bytes))
        if self._client:
            self._client.leave()

    def data_received(self, data: bytes) -> None:
        self._request_bytes += len(data)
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
        lines = decoded(self._head.headers.raw_items())
        headers = folded(lines)
        target = self._head.target.decode("latin-1")
        path, _, query = target.partition("?")
        path = path if path.startswith("/") else urlsplit(path).path or "/"
        request = Request(
            self._head.method.decode(), path, query, headers, bytes(self._body), header_lines=lines
        )
        keep_alive = self._head.http_version == b"1.1" and "close" not in headers.get(
            "connection", ""
        )
        client = self._client = self._last_client = _HttpClient(self, self._head, keep_alive)
        client.carried = self._carried
        self._listener.on_request(request, client)
        client.on_passage(Passage("upstream", self._request_bytes))
        self._request_bytes = 0

    def next_request(self) -> None:
        pipelined = self._parser.trailing_data[0]
        self._parser, self._client = h11.Connection(h11.SERVER), None
        if pipelined:
            self._parser.receive_data(pipelined)
            self._parse()


class _HttpClient(Client):
    def __init__(self, connection: _HttpConnection, head: h11.Request, keep_alive: bool) -> None:
        super().__init__()
        self._connection = connection
        self._head_only = head.method == b"HEAD"
        self._takes_chunks = head.http_version == b"1.1"
        self._keep_alive = keep_alive
        self._in_chunks = False

    @property
    def takes_streams(self) -> bool:
        return not self._head_only

    def send(self, reply: Reply, *, torn: bool = False) -> None:
        bodiless = reply.status in (204, 304) and not torn
        framing = None if bodiless else f"Content-Length: {max(len(reply.body), torn)}"
        if reply.header_lines and (self._head_only or bodiless):
            # An upstream's length is that of the body which it would have sent.
            length = reply.headers.get("content-length")
            framing = length and f"Content-Length: {length}"
        body = reply.body[: len(reply.body) // 2] if torn else reply.body
        self._write(self._head(reply, framing) + (b"" if self._head_only or bodiless else body))
        self.end(torn=torn)

    def begin(self, reply: Reply) -> None:
        framing = None
        if "content-length" in reply.headers and "transfer-encoding" not in reply.headers:
            framing = f"Content-Length: {reply.headers['content-length']}"
        elif self._takes_chunks:
            framing, self._in_chunks = "Transfer-Encoding: chunked", True
        self._write(self._head(reply, framing))

    def go_on(self, piece: bytes) -> None:
        self._write(b"%x\r\n%b\r\n" % (len(piece), piece) if self._in_chunks else piece)

    def end(self, *, torn: bool = False) -> None:
        if self._in_chunks and not torn:
            self._write(b"0\r\n\r\n")
        if torn:
            self.on_passage(Passage("downstream", 0, cut_short=True))
        if torn or not self._keep_alive:
            self.dropped = True
            self._connection.transport.close()
        else:
            self._connection.next_request()

    def reset(self) -> None:
        self.dropped = True
        self.on_passage(Passage("downstream", 0, cut_short=True))
        reset(self._connection.transport)

    def _head(self, reply: Reply, framing: str | None) -> bytes:
        lines = [f"HTTP/1.1 {reply.status} {_REASONS.get(reply.status, 'Status')}"]
        lines += [f"{k}: {v}" for k, v in unfolded(reply) if k.lower() not in _FRAMING]
        if framing:
            lines.append(framing)
        if not self._keep_alive:
            lines.append("Connection: close")
        head = "".join(line.replace("\r", " ").replace("\n", " ") + "\r\n" for line in lines)
        return head.encode("latin-1", "replace") + b"\r\n"

    def _write(self, data: bytes) -> None:
        self.sent += len(data)
        self.on_passage(Passage("downstream", len(data)))
        self._connection.transport.write(data)
