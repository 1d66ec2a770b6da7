"""Makes each commit that writes to a watched SQLite file a request to the gate."""

from __future__ import annotations

import fnmatch
import sqlite3
import threading
from collections.abc import Callable
from typing import Any

from graphchaos.worker.order.holds import ThreadHold, run_blocking
from graphchaos.worker.order.scheduler import SCHEDULER
from graphchaos.worker.order.writes import WRITES
from graphchaos.worker.probes import commits, origins
from graphchaos.worker.probes.origins import Origin
from graphchaos.worker.probes.watched import Part, part_of


def _io_error() -> Exception:
    error = sqlite3.OperationalError("disk I/O error")
    error.sqlite_errorcode, error.sqlite_errorname = sqlite3.SQLITE_IOERR, "SQLITE_IOERR"
    vars(error)["is_injected"] = True  # It says nothing about this machine's disk.
    return error


class _Watched(commits.Database):
    def __init__(self, part: Part, name: str) -> None:
        self.service, self._part, self._path = part.service, part, part.path_of(name)
        self._ignore = [pattern.lower() for pattern in part.ignored_tables]
        self._held: set[int] = set()  # The threads whose commits wait for the gate.
        self._waiting: list[ThreadHold] = []

    def await_turn(self) -> None:
        """A commit that we hold keeps the file locked. Nobody may time out on that."""
        while self._held - {threading.get_ident()} and SCHEDULER.active:
            is_write, hold = origins.here().is_checkpoint_write, ThreadHold()
            with SCHEDULER.lock:
                if not self._held:
                    return
                self._waiting.append(hold)
                WRITES.locked_out |= is_write
            run_blocking(hold.wait())
            WRITES.locked_out &= not is_write

    def _let_go(self) -> None:
        with SCHEDULER.lock:
            self._held.discard(threading.get_ident())
            while self._waiting:  # One at a time, or they would meet in SQLite's own wait.
                SCHEDULER.start_in_order((), self._waiting.pop(0).release)

    def will_write(self, origin: Origin) -> None:
        self._part.will_write(origin)

    def commit(self, origin: Origin, writes: commits.Writes, real: Callable[[], Any]) -> Any:
        tables = [t for t in sorted(writes) if not any(fnmatch.fnmatch(t, p) for p in self._ignore)]
        if not tables or not self._part.takes_a_request(origin):
            return real()

        def work() -> Any:
            try:
                return real()
            finally:
                self._let_go()

        self._held.add(threading.get_ident())
        operation = f"commit {', '.join(tables)}"
        arguments: dict[str, Any] = {"tables": writes}
        arguments |= {"paths": [self._path]} if self._path else {}
        try:
            return origins.request(origin, self.service, operation, arguments, work, _io_error)
        finally:
            self._let_go()


DATABASES: dict[str, _Watched] = {}


def database(name: str) -> commits.Database | None:
    if name not in DATABASES and (part := part_of(name)) and not part.ignores(name):
        DATABASES[name] = _Watched(part, name)
    return DATABASES.get(name)
