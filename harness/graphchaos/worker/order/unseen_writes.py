"""Notices the writes of native code and other processes, and tells which task was running.

The supervisor logs each private path that anything opens to write. We look at those at each point.
"""

from __future__ import annotations

import _thread
import json
import os
from collections.abc import Callable

from graphchaos.formats.confines import file_mark
from graphchaos.formats.protocol import Changed
from graphchaos.worker.base import clock
from graphchaos.worker.base.channel import Channel
from graphchaos.worker.base.context import Progress


class UnseenWrites:
    def __init__(self, channel: Channel, progress: Progress) -> None:
        self._channel, self._progress = channel, progress
        # Gives the service that judges a file, and the file's path in that service's data.
        self.owner: Callable[[str], tuple[str, str] | None] = lambda _: None
        self.is_followed: Callable[[str], bool] = lambda _: False  # A probe sees all its writes.
        self._log: int | None = None
        self._read = 0
        self._marks: dict[str, list[int]] = {}
        self._lock = _thread.allocate_lock()

    def follow(self, log: str) -> None:
        """What earlier processes wrote is no news."""
        self._log = os.open(log, os.O_RDONLY)
        self._catch_up()
        self._marks = {path: file_mark(path) for path in self._marks}

    def explain(self, path: str) -> None:
        """A request has accounted for the file as it is now."""
        self._marks[path] = file_mark(path)

    def _catch_up(self) -> None:
        assert self._log is not None
        while lines := os.pread(self._log, 1 << 16, self._read).rpartition(b"\n")[0]:
            self._read += len(lines) + 1
            for path, mark in map(json.loads, lines.split(b"\n")):
                self._marks.setdefault(path, mark)

    def sweep(self) -> None:
        is_on = self._log is not None and self._channel.connected
        if not is_on or not self._lock.acquire(blocking=False):
            return
        try:
            self._catch_up()
            for path, mark in self._marks.copy().items():
                if not self.is_followed(path) and (now := file_mark(path)) != mark:
                    self._marks[path] = now
                    self._report(path)
        finally:
            self._lock.release()

    def _report(self, path: str) -> None:
        self._progress.touches += 1
        if (owner := self.owner(path)) is None:
            return
        running = {task for task in self._progress.running.copy() if task.attempts}
        tasks = sorted(running - {task.parent for task in running}, key=lambda task: task.key)
        for task in tasks:
            line = task.program_line or task.source
            self._channel.send(Changed(clock.now(), *owner, task.name, task.key, line))
        if not tasks:
            self._channel.send(Changed(clock.now(), *owner, None, None, None))
