"""What each of the agent's sockets is waiting for."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass, field

from graphchaos.worker.order.parking import Wait


@dataclass
class Connection:
    inode: int
    service: str | None = None  # None for an allowed address or a database.
    internal: bool = False  # An event loop's wake-up socket.
    encrypted: bool = False  # What passes through the socket object is TLS records.
    handshaking: bool = False
    expects_reply: bool = False  # It has sent since it last received.
    call: int | None = None  # Its latest request.
    timeout: float | None = None  # The socket's own. An event loop's sockets have 0.
    received: int = 0  # Bytes of the reply to that.
    relay_port: int | None = None  # Its own port, if it leads to one of the harness's relays.
    parked: int | None = None  # The call for which that relay keeps it waiting.
    sent: int = 0  # Bytes to that relay, where they can be counted.
    answered: int = 0  # Those of them that it has dealt with.


@dataclass
class SocketWaits:
    calls: dict[int, int] = field(default_factory=dict)
    unexplained: set[int] = field(default_factory=set)  # Descriptors that wait on the outside.
    opaque: bool = False  # Some may wait on the outside, though not enough to hold up the order.


class Connections:
    def __init__(self) -> None:
        self.by_fd: dict[int, Connection] = {}
        self.calls_made = 0
        self.channel_calls: set[int] = set()  # Those that wait for the harness.
        self._overlooked: set[int] = set()

    def add(self, fd: int, service: str | None = None, *, internal: bool = False) -> None:
        self.by_fd[fd] = Connection(os.fstat(fd).st_ino, service, internal)
        self._overlooked.discard(fd)

    def heard(self, fd: int) -> None:
        self._overlooked.discard(fd)

    def park(self, port: int, call: int | None, read: int) -> None:
        for fd, connection in self.by_fd.copy().items():
            if connection.relay_port == port:
                connection.parked, connection.answered = call, read
                self.heard(fd)

    def survey(self, waits: Iterable[Wait]) -> SocketWaits:
        watched = SocketWaits(dict.fromkeys(self.channel_calls, 0))
        for wait in waits:
            for fd in wait.fds or ():
                connection = self._current(fd)
                if connection and connection.call is not None:
                    watched.calls[connection.call] = connection.received
                elif connection and connection.parked is not None:
                    watched.calls[connection.parked] = 0
                elif connection and connection.relay_port and not _is_owed_a_reply(connection):
                    continue
                elif connection is None or _waits_on_outside(connection, wait):
                    if fd in self._overlooked:
                        watched.opaque = True
                    else:
                        watched.unexplained.add(fd)
                elif connection.service is None and not connection.internal:
                    watched.opaque = True  # It may be idle, or half way through a streamed reply.
        return watched

    def handshakes(self) -> frozenset[str]:
        """The services with which a TLS handshake is under way."""
        begun = [(fd, c.service) for fd, c in self.by_fd.copy().items() if c.handshaking]
        return frozenset(service for fd, service in begun if service and self._current(fd))

    def overlook(self, waits: Iterable[Wait]) -> None:
        self._overlooked |= self.survey(waits).unexplained

    def _current(self, fd: int) -> Connection | None:
        """A socket that was garbage collected leaves its entry behind, and its number is reused."""
        connection = self.by_fd.get(fd)
        try:
            return connection if connection and os.fstat(fd).st_ino == connection.inode else None
        except OSError:
            return None


def _is_owed_a_reply(connection: Connection) -> bool:
    """One that sends twice and then reads may have had only the first of its replies."""
    return connection.expects_reply or connection.sent > connection.answered


def _waits_on_outside(connection: Connection, wait: Wait) -> bool:
    if connection.relay_port:
        return True
    before_request = connection.encrypted and connection.service is not None
    return wait.reading or before_request or (connection.expects_reply and not connection.internal)
