"""The worker's half of `locked`: plays another writer of a SQLite file.

A real lock would have SQLite wait in C, where neither the fast clock nor the scheduler can see it.
So this waits in its place, for the connection's own busy timeout, and fails as it would.
"""

from __future__ import annotations

import contextvars
import math
import sqlite3
import time
from typing import Any
from weakref import WeakKeyDictionary

from graphchaos.worker.base import clock
from graphchaos.worker.base.context import CURRENT
from graphchaos.worker.probes import commits, origins
from graphchaos.worker.probes.host import Host


class _OtherWriter:
    def __init__(
        self, host: Host, *, service: str, seconds: float, node: str | None, nth: int
    ) -> None:
        self._host, self._service, self._seconds, self._node = host, service, seconds, node
        self._to_go = nth
        self._until = -math.inf
        self._has: WeakKeyDictionary[Any, str] = WeakKeyDictionary()  # In its transaction so far.

    def leave(self, input: Any) -> Any:
        """Whoever runs the graph again comes later than any lock lasts."""
        self._until = -math.inf
        return input

    def meet(self, connection: Any, service: str, statement: commits.SqliteStatement) -> None:
        if not connection.in_transaction:
            self._has.pop(connection, None)
        if not statement.locks:
            if statement.verb in ("select", "with"):
                self._has.setdefault(connection, "read")
            return
        if self._has.get(connection) != "written":
            origin = origins.here()
            if ("checkpointer" if origin.is_checkpoint_write else service) == self._service:
                self._take_the_file(origin)
                self._wait_or_refuse(connection, origin, statement)
            self._has[connection] = "written"

    def _take_the_file(self, origin: origins.Origin) -> None:
        tasks = self._host.worker.progress.tasks_behind(origin.task)
        if self._node is None or any(task.name == self._node for task in tasks):
            self._to_go -= 1
            if self._to_go == 0:
                self._until = clock.now() + self._seconds
                self._host.fired()

    def _wait_or_refuse(
        self, connection: Any, origin: origins.Origin, statement: commits.SqliteStatement
    ) -> None:
        left = self._until - clock.now()
        if left <= 0:
            return
        asking = sqlite3.Cursor(connection)
        asking.row_factory = None
        patience = asking.execute("PRAGMA busy_timeout").fetchall()[0][0] / 1000
        if connection in self._has:
            patience = 0  # A reader that waited to write could deadlock, so SQLite lets none.
        time.sleep(min(left, patience))
        if patience >= left:
            return
        if not origin.is_checkpoint_write:
            context, tables = contextvars.copy_context(), ", ".join(sorted(statement.writes))
            context.run(CURRENT.set, origin.task)
            operation = tables and f"commit {tables}"
            announce = self._host.worker.calls.announce
            context.run(announce, self._service, "CALL", operation, refused=True)
        error = sqlite3.OperationalError("database is locked")
        error.sqlite_errorcode, error.sqlite_errorname = sqlite3.SQLITE_BUSY, "SQLITE_BUSY"
        raise error


def install(host: Host, settings: dict[str, Any]) -> None:
    writer = _OtherWriter(host, **settings)
    host.worker.shared(commits.Commits).before_statement.append(writer.meet)
    host.on_input = writer.leave
