"""An HTTP proxy that leads only to a trial's own links. It never looks a name up."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from urllib.parse import urlsplit

from graphchaos.gate.relay import End, Relay
from graphchaos.network.base import ProxyLink

_LONGEST_HEAD = 2**16
_OPEN = b"HTTP/1.1 200 Connection established\r\n\r\n"


class ForwardProxy(Relay):
    def __init__(self, link_to: Callable[[str, int], ProxyLink | None]) -> None:
        """`link_to` is given the host and port that a client asks for. None refuses it."""
        super().__init__(None)
        self.link_to = link_to

    def _protocol(self) -> asyncio.Protocol:
        return _Caller(self)


class _Caller(End):
    """A client's end, which has no other until the client has said where it is going."""

    def __init__(self, proxy: ForwardProxy) -> None:
        super().__init__(proxy.transports, lambda _: None)
        self._proxy = proxy
        self._head: bytes | None = b""
        self.other = End(proxy.transports)

    def data_received(self, data: bytes) -> None:
        if self._head is None:
            return super().data_received(data)
        self._head += data
        head, is_whole, rest = self._head.partition(b"\r\n\r\n")
        if is_whole or len(head) > _LONGEST_HEAD:
            self._head = None
            self._lead_on(head, rest)
        return None

    def _lead_on(self, head: bytes, rest: bytes) -> None:
        try:
            method, target, _ = head.partition(b"\r\n")[0].decode().split(" ")
            url = urlsplit(f"//{target}" if method == "CONNECT" else target)
            host, port = url.hostname, url.port or 80
        except ValueError:
            return self.end(abruptly=True)
        # A reply of ours would look like the service's own, so a refusal is a reset.
        if not host or (link := self._proxy.link_to(host, port)) is None:
            return self.end(abruptly=True)
        far = self._proxy.join(self, link)
        if method == "CONNECT":
            self.write(_OPEN)
            return far.write(rest)
        # Otherwise the client would use this connection for its next host too.
        return far.write(head + b"\r\nConnection: close\r\n\r\n" + rest)
