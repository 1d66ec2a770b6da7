"""The parts of the copy that services watch. Each write to one is a request to its gate."""

from __future__ import annotations

import functools
import os
from typing import Any

from graphchaos.confines import SQLITE_SIDECARS
from graphchaos.worker.base.unseen_writes import UNSEEN_WRITES
from graphchaos.worker.probes import commits, files, programs, seal, sqlite
from graphchaos.worker.probes.host import Host
from graphchaos.worker.probes.watched import PARTS, Part, part_of


def install(worker: Host, settings: dict[str, Any]) -> None:
    """A fork whose folders differ from its template's does this again."""
    part = PARTS[worker.order.service] = Part(worker.order.service, **settings)
    sqlite.DATABASES.clear()
    _watch_writes()
    if not part.is_project:
        programs.watch(part.service)


@functools.cache
def _watch_writes() -> None:
    files.install()
    commits.watched = sqlite.database
    UNSEEN_WRITES.owner, UNSEEN_WRITES.is_followed = _owner, _is_followed


def _owner(name: str) -> tuple[str, str] | None:
    part = part_of(name)
    if part is None or part.ignores(name) or os.path.isdir(name):
        return None
    return part.service, part.path_of(name)


def _is_followed(name: str) -> bool:
    databases = (name.removesuffix(end) for end in SQLITE_SIDECARS)
    return seal.current.is_upkeep(name) or not commits.OPENED.isdisjoint(databases)
