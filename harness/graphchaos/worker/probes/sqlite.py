"""Makes each commit that writes to a watched SQLite file a request to the gate."""

from __future__ import annotations

import fnmatch
import sqlite3
import threading
from collections.abc import Callable
from typing import Any

from graphchaos.worker.order.holds import Hold, run_blocking
from graphchaos.worker.probes import commits, origins
from graphchaos.worker.probes.origins import Origin
from graphchaos.worker.probes.watched import Parts, WatchedPart
from graphchaos.worker.state import WorkerState


def _io_error() -> Exception:
    error = sqlite3.OperationalError("disk I/O error")
    error.sqlite_errorcode, error.sqlite_errorname = sqlite3.SQLITE_IOERR, "SQLITE_IOERR"
    vars(error)["is_injected"] = True  # It says nothing about this machine's disk.
    return error


class WatchedDatabase(commits.CommitListener):
    def __init__(self, worker: WorkerState, part: WatchedPart, name: str) -> None:
        self._worker = worker
        self.service, self._part, self._path = part.service, part, part.path_of(name)
        self._ignore = [pattern.lower() for pattern in part.ignored_tables]
        self._held: set[int] = set()  # The threads whose commits wait for the gate.
        self._waiting: list[Hold] = []

    def await_turn(self) -> None:
        """A commit that we hold keeps the file locked. Nobody may time out on that."""
        while self._held - {threading.get_ident()} and self._worker.scheduler.active:
            is_write, hold = (
                origins.here().is_checkpoint_write,
                self._worker.scheduler.thread_hold(),
            )
            with self._worker.scheduler.lock:
                if not self._held:
                    return
                self._waiting.append(hold)
                self._worker.writes.locked_out |= is_write
            run_blocking(hold.wait())
            self._worker.writes.locked_out &= not is_write

    def _let_go(self) -> None:
        with self._worker.scheduler.lock:
            self._held.discard(threading.get_ident())
            while self._waiting:  # One at a time, or they would meet in SQLite's own wait.
                self._worker.scheduler.start_in_order((), self._waiting.pop(0).release)

    def will_write(self, origin: Origin) -> None:
        self._worker.shared(Parts).will_write(self._part, origin)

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
            return origins.request(
                self._worker, origin, self.service, operation, arguments, work, _io_error
            )
        finally:
            self._let_go()
