"""The parts of the copy that services watch. Each write to one is a request to its gate."""

from __future__ import annotations

import os
from typing import Any

from graphchaos.formats.confines import SQLITE_SIDECARS
from graphchaos.worker.probes import programs
from graphchaos.worker.probes.commits import CommitListener, Commits
from graphchaos.worker.probes.files import FileWrites
from graphchaos.worker.probes.host import Host
from graphchaos.worker.probes.sqlite import WatchedDatabase
from graphchaos.worker.probes.watched import Parts, WatchedPart
from graphchaos.worker.state import WorkerState


def install(host: Host, settings: dict[str, Any]) -> None:
    """A fork whose folders differ from its template's does this again."""
    host.worker.shared(_PartWatcher).add(WatchedPart(host.order.service, **settings))


class _PartWatcher:
    def __init__(self, worker: WorkerState) -> None:
        self._worker, self._parts = worker, worker.shared(Parts)
        self._databases: dict[str, CommitListener] = {}
        self._with_programs: set[str] = set()
        worker.shared(FileWrites)
        worker.shared(Commits).watched = self._database
        worker.unseen_writes.owner = self._owner
        worker.unseen_writes.is_followed = self._is_followed

    def add(self, part: WatchedPart) -> None:
        self._parts.by_service[part.service] = part
        self._databases.clear()
        if not part.is_project and part.service not in self._with_programs:
            self._with_programs.add(part.service)
            programs.watch(self._worker, part.service)

    def _database(self, name: str) -> CommitListener | None:
        part = None if name in self._databases else self._parts.holding(name)
        if part and not part.ignores(name):
            self._databases[name] = WatchedDatabase(self._worker, part, name)
        return self._databases.get(name)

    def _owner(self, name: str) -> tuple[str, str] | None:
        part = self._parts.holding(name)
        if part is None or part.ignores(name) or os.path.isdir(name):
            return None
        return part.service, part.path_of(name)

    def _is_followed(self, name: str) -> bool:
        databases = (name.removesuffix(end) for end in SQLITE_SIDECARS)
        opened = self._worker.shared(Commits).opened
        return self._worker.seal.is_upkeep(name) or not opened.isdisjoint(databases)
