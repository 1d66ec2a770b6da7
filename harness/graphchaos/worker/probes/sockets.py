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

from graphchaos.history.events import Doubt
from graphchaos.protocol import CALL_HEADER, CallClosed, Called
from graphchaos.worker.base import clock
from graphchaos.worker.base.channel import CHANNEL
from graphchaos.worker.base.context import PROGRESS, branch_of, call_site, origin
from graphchaos.worker.base.unseen_writes import UNSEEN_WRITES
from graphchaos.worker.order.connections import CONNECTIONS, Connection
from graphchaos.worker.order.parking import Wait
from graphchaos.worker.order.scheduler import SCHEDULER
from graphchaos.worker.probes.seal import Seal

_REQUEST_LINE = re.compile(rb"([A-Z]+) (\S+) HTTP/1\.[01]\r\n")
_CONNECT_TIMEOUT_S = 10.0
_raw = _socket.socket
_hellos: dict[bytes, Any] = {}  # ClientHello → its SSLObject, until a socket sends it.


def announce(service: str, method: str, target: str, **more: Any) -> int:
    """Tells the harness of a call that is about to leave, and numbers it."""
    UNSEEN_WRITES.sweep()
    sender = origin()
    task, site = sender.task, sender.source
    node, key = (task.name, task.key) if task else (None, None)
    more["branch"] = branch_of(task)
    with SCHEDULER.lock:
        CONNECTIONS.calls_made += 1
        call, writes = CONNECTIONS.calls_made, PROGRESS.scheduled_writes
        sender.call = call
        CHANNEL.send(
            Called(clock.now(), call, service, method, target, node, key, site, writes, **more)
        )
        return call


class WatchingSeal(Seal):
    def refused(self, address: str) -> None:
        if not CHANNEL.connected:  # A fork of the worker.
            return super().refused(address)
        message = call_site() or ""
        return CHANNEL.record(
            Doubt(reason="undeclared_address", subject=address, message=message), flush=True
        )

    def doubt(self, message: str) -> None:
        if not CHANNEL.connected:
            return super().doubt(message)
        return CHANNEL.record(Doubt(reason="confined", message=message), flush=True)

    def connect(self, sock: socket.socket, address: Any, service: str | None) -> None:
        if not CHANNEL.connected:
            return super().connect(sock, address, service)
        CONNECTIONS.add(sock.fileno(), service)
        if service is None:
            return _raw.connect(sock, address)
        # Loopback connects at once, and this way a refusal is known here even for asyncio.
        timeout = sock.gettimeout()
        sock.settimeout(_CONNECT_TIMEOUT_S)
        try:
            return _raw.connect(sock, address)
        except OSError:
            announce(service, "CONNECT", "", refused=True)
            raise
        finally:
            sock.settimeout(timeout)


def _send(connection: Connection | None, real: Callable[[Any], Any], data: Any) -> Any:
    """Sends plain text, marking it if it begins a request."""
    if connection is None:
        return real(data)
    connection.expects_reply = True
    between_requests = connection.call is None or connection.received > 0
    line = _REQUEST_LINE.match(data) if connection.service and between_requests else None
    if line is None or connection.service is None or not CHANNEL.connected:
        return real(data)
    method, target = line[1].decode(), line[2].decode("latin-1")
    connection.call = announce(connection.service, method, target, timeout=connection.timeout)
    connection.received = 0
    header = f"{CALL_HEADER}: {CHANNEL.process}.{connection.call}\r\n".encode()
    sent = real(line[0] + header + bytes(data)[line.end() :])
    return sent if sent is None else sent - len(header)


def _received(connection: Connection | None, result: Any) -> Any:
    if connection is not None:
        connection.expects_reply = False
        connection.received += result if isinstance(result, int) else len(result)
    return result


def _await_data(sock: socket.socket, timeout: float | None, events: int = select.POLLIN) -> None:
    if not SCHEDULER.block(Wait(timeout, {sock.fileno(): events}, reading=True)):
        raise TimeoutError("timed out")
    CONNECTIONS.heard(sock.fileno())


def _plain(sock: socket.socket) -> Connection | None:
    connection = CONNECTIONS.by_fd.get(sock.fileno())
    if connection is None or connection.encrypted:
        return None
    connection.timeout = sock.gettimeout()
    return connection


def install() -> None:
    _follow_sockets()
    _follow_tls_sockets()
    _follow_tls_objects()


def _follow_sockets() -> None:
    def sending(real: Callable[..., Any]) -> Callable[..., Any]:
        def send(sock: socket.socket, data: Any, *flags: int) -> Any:
            connection = CONNECTIONS.by_fd.get(sock.fileno())
            if connection and _hellos and (tls := _hellos.pop(bytes(data), None)):
                connection.encrypted = connection.handshaking = True
                tls.graphchaos_connection = connection
            if connection:
                connection.expects_reply = True
            return _send(_plain(sock), lambda marked: real(sock, marked, *flags), data)

        return send

    real_sendmsg = socket.socket.sendmsg

    def sendmsg(sock: socket.socket, buffers: Any, *args: Any) -> Any:
        if args or sock.fileno() not in CONNECTIONS.by_fd:
            return real_sendmsg(sock, buffers, *args)
        return sock.send(b"".join(buffers))

    def receiving(real: Callable[..., Any], flags_at: int) -> Callable[..., Any]:
        def receive(sock: socket.socket, *args: Any, **kwargs: Any) -> Any:
            flags = args[flags_at] if len(args) > flags_at else kwargs.get("flags", 0)
            timeout = sock.gettimeout()
            if timeout != 0 and not flags & socket.MSG_DONTWAIT and sock.fileno() >= 0:
                _await_data(sock, timeout)
            result = real(sock, *args, **kwargs)
            if connection := CONNECTIONS.by_fd.get(sock.fileno()):
                connection.expects_reply = False
                CONNECTIONS.heard(sock.fileno())
            return result if flags & socket.MSG_PEEK else _received(_plain(sock), result)

        return receive

    real_close, real_pair = socket.socket._real_close, socket.socketpair  # type: ignore[attr-defined]

    def close(sock: socket.socket) -> None:
        connection = CONNECTIONS.by_fd.pop(sock.fileno(), None)
        if connection and connection.call is not None:
            CHANNEL.send(CallClosed(clock.now(), connection.call, connection.received))
        real_close(sock)

    def socketpair(*args: Any, **kwargs: Any) -> tuple[socket.socket, socket.socket]:
        pair = real_pair(*args, **kwargs)
        for sock in pair:
            CONNECTIONS.add(sock.fileno(), internal=True)
        return pair

    patches: dict[str, Any] = {
        "send": sending(_raw.send),
        "sendall": sending(_raw.sendall),
        "sendmsg": sendmsg,
        "recv": receiving(_raw.recv, 1),
        "recv_into": receiving(_raw.recv_into, 2),
        "_real_close": close,
    }
    for name, method in patches.items():
        setattr(socket.socket, name, method)
    socket.socketpair = socketpair


def _follow_tls_sockets() -> None:
    real_send, real_read = ssl.SSLSocket.send, ssl.SSLSocket.read

    def send(sock: ssl.SSLSocket, data: Any, flags: int = 0) -> Any:
        return _send(_plain(sock), lambda marked: real_send(sock, marked, flags), data)

    def read(sock: ssl.SSLSocket, *args: Any, **kwargs: Any) -> Any:
        # A readable socket may hold only a session ticket, so try first and wait after.
        timeout, began = sock.gettimeout(), clock.now()
        while timeout != 0:
            sock.settimeout(0)
            try:
                return _received(_plain(sock), real_read(sock, *args, **kwargs))
            except ssl.SSLWantReadError:
                events = select.POLLIN
            except ssl.SSLWantWriteError:
                events = select.POLLOUT
            finally:
                if sock.fileno() >= 0:
                    sock.settimeout(timeout)
            _await_data(sock, timeout and timeout - (clock.now() - began), events)
        return _received(_plain(sock), real_read(sock, *args, **kwargs))

    real_handshake = ssl.SSLSocket.do_handshake

    def do_handshake(sock: ssl.SSLSocket, block: bool = False) -> None:
        connection = _plain(sock)
        if connection is None or connection.service is None:
            return real_handshake(sock, block)
        connection.handshaking = True
        try:
            return real_handshake(sock, block)
        except (ssl.SSLWantReadError, ssl.SSLWantWriteError):
            raise
        except OSError:
            announce(connection.service, "CONNECT", "", refused=True)
            raise
        finally:
            connection.handshaking = False

    for method in (send, read, do_handshake):
        setattr(ssl.SSLSocket, method.__name__, method)


def _follow_tls_objects() -> None:
    """asyncio and anyio encrypt in memory. The ClientHello shows which socket is theirs."""
    kind: Any = ssl.SSLObject
    create, handshake = kind._create.__func__, kind.do_handshake
    real_write, real_read = kind.write, kind.read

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
                _hellos[hello] = tls
        if tls.graphchaos_connection:
            tls.graphchaos_connection.handshaking = False

    def write(tls: Any, data: Any) -> Any:
        return _send(tls.graphchaos_connection, lambda marked: real_write(tls, marked), data)

    def read(tls: Any, *args: Any, **kwargs: Any) -> Any:
        return _received(tls.graphchaos_connection, real_read(tls, *args, **kwargs))

    kind.graphchaos_connection = kind.graphchaos_outgoing = None
    kind._create = classmethod(_create)
    for method in (do_handshake, write, read):
        setattr(kind, method.__name__, method)
