"""Follows each request to a service: who sent it, and how much of its reply has come.

A header added to the request lets the gate match it up; the gate takes it off again.
"""

from __future__ import annotations

import _socket
import re
import select
import socket
import ssl
from collections.abc import Callable
from typing import Any

from graphchaos.formats.protocol import CALL_HEADER, CallClosed
from graphchaos.history.events import Doubt
from graphchaos.worker.base import clock, patches
from graphchaos.worker.base.context import call_site
from graphchaos.worker.confinement.reporter import Reporter
from graphchaos.worker.order.connections import Connection
from graphchaos.worker.order.parking import Wait
from graphchaos.worker.state import WorkerState

_REQUEST_LINE = re.compile(rb"([A-Z]+) (\S+) HTTP/1\.[01]\r\n")
_CONNECT_TIMEOUT_S = 10.0
_raw = _socket.socket


class ChannelReporter(Reporter):
    def __init__(self, worker: WorkerState, log: str | None) -> None:
        super().__init__(log)
        self._worker = worker

    def refused(self, address: str) -> None:
        if not self._worker.channel.connected:  # A fork of the worker.
            return super().refused(address)
        message = call_site() or ""
        return self._worker.channel.record(
            Doubt(reason="undeclared_address", subject=address, message=message), flush=True
        )

    def doubt(self, message: str) -> None:
        if not self._worker.channel.connected:
            return super().doubt(message)
        return self._worker.channel.record(Doubt(reason="confined", message=message), flush=True)

    def connect(self, sock: socket.socket, address: Any, service: str | None) -> None:
        if not self._worker.channel.connected:
            return super().connect(sock, address, service)
        self._worker.connections.add(sock.fileno(), service)
        if service is None:
            return _raw.connect(sock, address)
        # Loopback connects at once, and this way a refusal is known here even for asyncio.
        timeout = sock.gettimeout()
        sock.settimeout(_CONNECT_TIMEOUT_S)
        try:
            return _raw.connect(sock, address)
        except OSError:
            self._worker.calls.announce(service, "CONNECT", "", refused=True)
            raise
        finally:
            sock.settimeout(timeout)


def _received(connection: Connection | None, result: Any) -> Any:
    if connection is not None:
        connection.expects_reply = False
        connection.received += result if isinstance(result, int) else len(result)
    return result


class RequestFollower:
    def __init__(self, worker: WorkerState) -> None:
        self._worker = worker
        self._hellos: dict[bytes, Any] = {}  # ClientHello → its SSLObject, until a socket sends it.
        self._follow_sockets()
        self._follow_tls_sockets()
        self._follow_tls_objects()

    def _send(self, connection: Connection | None, real: Callable[[Any], Any], data: Any) -> Any:
        """Sends plain text, marking it if it begins a request."""
        if connection is None:
            return real(data)
        connection.expects_reply = True
        between_requests = connection.call is None or connection.received > 0
        line = _REQUEST_LINE.match(data) if connection.service and between_requests else None
        if line is None or connection.service is None or not self._worker.channel.connected:
            return real(data)
        method, target = line[1].decode(), line[2].decode("latin-1")
        connection.call = self._worker.calls.announce(
            connection.service, method, target, timeout=connection.timeout
        )
        connection.received = 0
        header = f"{CALL_HEADER}: {self._worker.channel.process}.{connection.call}\r\n".encode()
        sent = real(line[0] + header + bytes(data)[line.end() :])
        return sent if sent is None else sent - len(header)

    def _await_data(
        self, sock: socket.socket, timeout: float | None, events: int = select.POLLIN
    ) -> None:
        if not self._worker.scheduler.block(Wait(timeout, {sock.fileno(): events}, reading=True)):
            raise TimeoutError("timed out")
        self._worker.connections.heard(sock.fileno())

    def _plain(self, sock: socket.socket) -> Connection | None:
        connection = self._worker.connections.by_fd.get(sock.fileno())
        if connection is None or connection.encrypted:
            return None
        connection.timeout = sock.gettimeout()
        return connection

    def _follow_sockets(self) -> None:
        def sending(real: Callable[..., Any]) -> Callable[..., Any]:
            def send(sock: socket.socket, data: Any, *flags: int) -> Any:
                connection = self._worker.connections.by_fd.get(sock.fileno())
                if connection and self._hellos and (tls := self._hellos.pop(bytes(data), None)):
                    connection.encrypted = connection.handshaking = True
                    tls.graphchaos_connection = connection
                if connection:
                    connection.expects_reply = True
                return self._send(
                    self._plain(sock), lambda marked: real(sock, marked, *flags), data
                )

            return send

        def sendmsg(sock: socket.socket, buffers: Any, *args: Any) -> Any:
            if args or sock.fileno() not in self._worker.connections.by_fd:
                return real_sendmsg(sock, buffers, *args)
            return sock.send(b"".join(buffers))

        def receiving(real: Callable[..., Any], flags_at: int) -> Callable[..., Any]:
            def receive(sock: socket.socket, *args: Any, **kwargs: Any) -> Any:
                flags = args[flags_at] if len(args) > flags_at else kwargs.get("flags", 0)
                timeout = sock.gettimeout()
                if timeout != 0 and not flags & socket.MSG_DONTWAIT and sock.fileno() >= 0:
                    self._await_data(sock, timeout)
                result = real(sock, *args, **kwargs)
                if connection := self._worker.connections.by_fd.get(sock.fileno()):
                    connection.expects_reply = False
                    self._worker.connections.heard(sock.fileno())
                return result if flags & socket.MSG_PEEK else _received(self._plain(sock), result)

            return receive

        def close(sock: socket.socket) -> None:
            connection = self._worker.connections.by_fd.pop(sock.fileno(), None)
            if connection and connection.call is not None:
                self._worker.channel.send(
                    CallClosed(clock.now(), connection.call, connection.received)
                )
            real_close(sock)

        def socketpair(*args: Any, **kwargs: Any) -> Any:
            pair = real_pair(*args, **kwargs)
            for sock in pair:
                self._worker.connections.add(sock.fileno(), internal=True)
            return pair

        patches.wrap("socket:socket.send", sending)
        patches.wrap("socket:socket.sendall", sending)
        patches.wrap("socket:socket.recv", lambda real: receiving(real, 1))
        patches.wrap("socket:socket.recv_into", lambda real: receiving(real, 2))
        real_sendmsg = patches.patch("socket:socket.sendmsg", sendmsg)
        real_close = patches.patch("socket:socket._real_close", close)
        real_pair = patches.patch("socket:socketpair", socketpair)

    def _follow_tls_sockets(self) -> None:

        def send(sock: ssl.SSLSocket, data: Any, flags: int = 0) -> Any:
            return self._send(
                self._plain(sock), lambda marked: real_send(sock, marked, flags), data
            )

        def read(sock: ssl.SSLSocket, *args: Any, **kwargs: Any) -> Any:
            # A readable socket may hold only a session ticket, so try first and wait after.
            timeout, began = sock.gettimeout(), clock.now()
            while timeout != 0:
                sock.settimeout(0)
                try:
                    return _received(self._plain(sock), real_read(sock, *args, **kwargs))
                except ssl.SSLWantReadError:
                    events = select.POLLIN
                except ssl.SSLWantWriteError:
                    events = select.POLLOUT
                finally:
                    if sock.fileno() >= 0:
                        sock.settimeout(timeout)
                self._await_data(sock, timeout and timeout - (clock.now() - began), events)
            return _received(self._plain(sock), real_read(sock, *args, **kwargs))

        def do_handshake(sock: ssl.SSLSocket, block: bool = False) -> Any:
            connection = self._plain(sock)
            if connection is None or connection.service is None:
                return real_handshake(sock, block)
            connection.handshaking = True
            try:
                return real_handshake(sock, block)
            except (ssl.SSLWantReadError, ssl.SSLWantWriteError):
                raise
            except OSError:
                self._worker.calls.announce(connection.service, "CONNECT", "", refused=True)
                raise
            finally:
                connection.handshaking = False

        real_send = patches.patch("ssl:SSLSocket.send", send)
        real_read = patches.patch("ssl:SSLSocket.read", read)
        real_handshake = patches.patch("ssl:SSLSocket.do_handshake", do_handshake)

    def _follow_tls_objects(self) -> None:
        """asyncio and anyio encrypt in memory. The ClientHello shows which socket is theirs."""
        kind: Any = ssl.SSLObject

        def _create(cls: type, /, incoming: Any, outgoing: Any, **kwargs: Any) -> Any:
            tls = create(cls, incoming, outgoing, **kwargs)
            tls.graphchaos_outgoing = None if kwargs.get("server_side") else outgoing
            return tls

        def do_handshake(tls: Any) -> None:
            outgoing, tls.graphchaos_outgoing = tls.graphchaos_outgoing, None
            try:
                handshake(tls)
            finally:
                if outgoing is not None and (hello := outgoing.read()):
                    outgoing.write(hello)
                    self._hellos[hello] = tls
            if tls.graphchaos_connection:
                tls.graphchaos_connection.handshaking = False

        def write(tls: Any, data: Any) -> Any:
            return self._send(
                tls.graphchaos_connection, lambda marked: real_write(tls, marked), data
            )

        def read(tls: Any, *args: Any, **kwargs: Any) -> Any:
            return _received(tls.graphchaos_connection, real_read(tls, *args, **kwargs))

        kind.graphchaos_connection = kind.graphchaos_outgoing = None
        create = patches.patch("ssl:SSLObject._create", _create)
        handshake = patches.patch("ssl:SSLObject.do_handshake", do_handshake)
        real_write = patches.patch("ssl:SSLObject.write", write)
        real_read = patches.patch("ssl:SSLObject.read", read)
