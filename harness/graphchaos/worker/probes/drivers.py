"""Follows the agent's connections to a relay: who uses each, and when it waits for a reply.

asyncpg and redis-py use Python's sockets. psycopg's are native, so its own calls are wrapped.
"""

from __future__ import annotations

import _socket
import functools
import os
import select
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

from graphchaos.formats.protocol import Sending
from graphchaos.worker.base import patches
from graphchaos.worker.base.context import CURRENT, branch_of, call_site
from graphchaos.worker.order.calls import calls_being_performed
from graphchaos.worker.order.connections import Connection
from graphchaos.worker.order.parking import Wait
from graphchaos.worker.probes.host import Host
from graphchaos.worker.state import WorkerState

# psycopg wakes ten times a second to look for Ctrl-C, and the fast clock would stop at each.
_SELDOM_S = 3600.0
_CURSOR_CALLS = ("execute", "executemany", "callproc", "copy_expert", "copy_from", "copy_to")
_line: ContextVar[str | None] = ContextVar("graphchaos_line", default=None)


def install(host: Host, address: tuple[str, int]) -> None:
    host.worker.shared(_Drivers).services[address] = host.order.service


class _NativeWait(Wait):
    """A call that blocks in C. Only the harness can say that it is at rest."""

    def __init__(self, fd: int, call: Callable[[], Any]) -> None:
        super().__init__(None, {fd: select.POLLIN})
        self._call = call
        self.result: Any = None

    def over(self, now: float) -> bool:
        return False

    def block(self) -> bool:
        self.result = self._call()
        return True


class _Drivers:
    def __init__(self, worker: WorkerState) -> None:
        self._worker = worker
        self.services: dict[tuple[str, int], str] = {}  # By the relay's address.
        self._follow_sockets()
        worker.when_imported("psycopg", self._follow_psycopg)
        worker.when_imported("psycopg2", self._follow_psycopg2)
        for library in ("redis", "valkey"):
            worker.when_imported(library, functools.partial(_follow_redis, library))

    def _announce(self, fd: int, timeout: float | None) -> Connection | None:
        """Tells the harness who is about to send. None if the socket leads to no relay."""
        service = None
        with suppress(OSError, ValueError):
            sock = _socket.socket(fileno=fd)
            try:
                service, port = self.services.get(sock.getpeername()), sock.getsockname()[1]
            except (IndexError, TypeError):  # A Unix socket.
                return None
            finally:
                sock.detach()
        if service is None or not self._worker.channel.connected:
            return None
        known = self._worker.connections.by_fd.get(fd)
        if known is None or known.inode != os.fstat(fd).st_ino:
            self._worker.connections.add(fd)
        connection = self._worker.connections.by_fd[fd]
        if not connection.expects_reply:  # The harness's word of the last reply may be behind it.
            connection.parked = None
        connection.relay_port, connection.expects_reply = port, True
        self._worker.connections.heard(fd)
        task = CURRENT.get()
        node, key = (task.name, task.key) if task else (None, None)
        source, writes = _line.get() or call_site(), self._worker.progress.scheduled_writes
        within = calls_being_performed()
        self._worker.channel.send(
            Sending(service, port, node, key, source, writes, timeout, within, branch_of(task))
        )
        return connection

    def _follow_sockets(self) -> None:
        def sending(real: Callable[..., Any]) -> Callable[..., Any]:
            def send(sock: socket.socket, data: Any, *flags: int) -> Any:
                connection = None
                with suppress(OSError):
                    if sock.getpeername() in self.services:
                        connection = self._announce(sock.fileno(), sock.gettimeout())
                sent = real(sock, data, *flags)
                if connection:
                    connection.sent += memoryview(data).nbytes if sent is None else sent
                return sent

            return send

        for name in ("send", "sendall"):
            patches.wrap(f"socket:socket.{name}", sending)

    @contextmanager
    def _native_exchange(self, fd: int, timeout: float | None) -> Iterator[Connection | None]:
        connection = self._announce(fd, timeout)
        try:
            yield connection
        finally:
            if connection:
                connection.expects_reply, connection.parked = False, None

    def _follow_psycopg(self) -> None:
        wait_selector = patches.original("psycopg.waiting:wait_selector")

        def paced(connection: Connection, steps: Any, options: dict[str, Any]) -> dict[str, Any]:
            if getattr(steps, "__name__", "") != "notifies":
                return options | {"interval": _SELDOM_S} if "interval" in options else options
            connection.expects_reply = False  # It only listens, and may keep time by its interval.
            return options

        def wait(steps: Any, fileno: int, **options: Any) -> Any:
            with self._native_exchange(fileno, None) as connection:
                if connection is None:
                    return real(steps, fileno, **options)
                return wait_selector(steps, fileno, **paced(connection, steps, options))

        async def wait_async(steps: Any, fileno: int, **options: Any) -> Any:
            with self._native_exchange(fileno, 0) as connection:
                options = paced(connection, steps, options) if connection else options
                return await real_async(steps, fileno, **options)

        real = patches.patch("psycopg.waiting:wait", wait)
        real_async = patches.patch("psycopg.waiting:wait_async", wait_async)

    def _follow_psycopg2(self) -> None:
        """By subclasses, since its wait callback would forbid COPY."""
        plain = sys.modules["psycopg2"].extensions

        def followed(real: Callable[..., Any]) -> Callable[..., Any]:
            def call(owned: Any, /, *args: Any, **kwargs: Any) -> Any:
                owner = owned if isinstance(owned, plain.connection) else owned.connection
                if owner is None or owner.closed or owner.async_:
                    return real(owned, *args, **kwargs)
                with self._native_exchange(owner.fileno(), None) as connection:
                    if connection is None:
                        return real(owned, *args, **kwargs)
                    wait = _NativeWait(owner.fileno(), lambda: real(owned, *args, **kwargs))
                    self._worker.scheduler.block(wait)
                    return wait.result

            return call

        @functools.cache
        def cursor_class(base: Any) -> Any:
            if not isinstance(base, type):
                return base
            calls = {name: followed(getattr(base, name)) for name in _CURSOR_CALLS}
            return type(base.__name__, (base,), calls)

        class Cursors(plain.connection):  # type: ignore[misc,name-defined]
            """Last before the C class, so that it sees the factory which a subclass has chosen."""

            def cursor(
                self, name: Any = None, cursor_factory: Any = None, *args: Any, **kw: Any
            ) -> Any:
                factory = cursor_class(cursor_factory or self.cursor_factory or plain.cursor)
                return super().cursor(name, factory, *args, **kw)

            commit = followed(plain.connection.commit)

        @functools.cache
        def connection_class(base: Any) -> Any:
            if not isinstance(base, type):
                return base
            return type(
                base.__name__, (Cursors,) if base is plain.connection else (base, Cursors), {}
            )

        def connect(dsn: str, connection_factory: Any = None, **options: Any) -> Any:
            factory = connection_class(connection_factory or plain.connection)
            return real_connect(dsn, connection_factory=factory, **options)

        real_connect = patches.patch("psycopg2:_connect", connect)


def _follow_redis(library: str) -> None:
    """It may send from a task of its own, whose stack has none of the user's lines."""
    name = f"{library}.asyncio.connection:AbstractConnection.send_packed_command"
    real = patches.original(name)

    @functools.wraps(real)
    async def send_packed_command(*args: Any, **kwargs: Any) -> Any:
        token = _line.set(call_site())
        try:
            return await real(*args, **kwargs)
        finally:
            _line.reset(token)

    patches.patch(name, send_packed_command)
