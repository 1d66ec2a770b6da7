"""Which service a file belongs to."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from graphchaos.formats.confines import is_bytecode, is_within
from graphchaos.formats.paths import is_excluded, is_ignored
from graphchaos.worker.probes.origins import Origin
from graphchaos.worker.state import WorkerState

# A task's further writes to the project are noticed afterwards, so that a bulk job is no flood.
_MOST_REQUESTS = 20


@dataclass
class WatchedPart:
    service: str
    top: str
    is_project: bool  # It has whatever no other part has.
    sidecars: Sequence[str]
    excluded: Sequence[str]
    ignored_files: list[str]
    ignored_tables: list[str]
    _requests: Counter[object] = field(default_factory=Counter)

    def holds(self, name: str) -> bool:
        return is_within(name, self.top) or any(name == self.top + end for end in self.sidecars)

    def path_of(self, name: str) -> str:
        return name[len(self.top) + 1 :] if is_within(name, self.top) else ""

    def shown(self, name: str) -> str:
        return self.path_of(name) or os.path.basename(self.top)

    def ignores(self, name: str) -> bool:
        path = self.path_of(name)
        return (
            is_ignored(path, self.ignored_files)
            or is_bytecode(path)
            or is_excluded(name, self.excluded)
        )

    def takes_a_request(self, origin: Origin) -> bool:
        run = origin.task, origin.task and origin.task.attempts
        self._requests[run] += 1
        return not self.is_project or self._requests[run] <= _MOST_REQUESTS


class Parts:
    def __init__(self, worker: WorkerState) -> None:
        self._calls = worker.calls
        self.by_service: dict[str, WatchedPart] = {}

    def holding(self, name: str | None) -> WatchedPart | None:
        holders = [part for part in self.by_service.values() if name and part.holds(name)]
        return min(holders, key=lambda part: part.is_project, default=None)

    def will_write(self, part: WatchedPart, origin: Origin) -> None:
        """A function that writes to a named store has no effect but what that store shows."""
        if not part.is_project:
            self._calls.delegate(origin.performing)
