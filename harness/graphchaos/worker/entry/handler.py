"""An entry's own code is a task, so that what it does outside any graph is judged like a node."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from graphchaos.formats.points import Point
from graphchaos.history.events import ENTRY_TASK, NodeEnded, NodeStarted
from graphchaos.history.json_data import describe
from graphchaos.worker.base.context import CURRENT, Task, is_users
from graphchaos.worker.order.holds import HoldKind
from graphchaos.worker.state import WorkerState

_numbers = itertools.count(1)


def name_and_source(function: Any) -> tuple[str, str | None]:
    """The brackets keep it apart from a node of the same name."""
    function = inspect.unwrap(function) if callable(function) else None
    code = getattr(function, "__code__", None)
    is_known = code and is_users(code.co_filename)
    source = f"{code.co_filename}:{code.co_firstlineno}" if code and is_known else None
    return f"{getattr(function, '__name__', 'app')}()", source


class Handler:
    """Handles one copy of one input."""

    def __init__(
        self, worker: WorkerState, hold: HoldKind, name: str, source: str | None, *, copy: int = 1
    ) -> None:
        self._worker, self._hold = worker, hold
        # The key is the same for every input, since a later one may resume an earlier one's tasks.
        key = ENTRY_TASK if copy == 1 else f"{ENTRY_TASK}{copy}"
        self.task = Task(f"{key} {next(_numbers)}", name, "", (key,), source, None, attempts=1)
        self._has_ended = False

    @contextmanager
    def running(self) -> Iterator[None]:
        """It runs on after its end while an app's background tasks do."""
        token = CURRENT.set(self.task)
        self._worker.progress.running.add(self.task)
        try:
            yield
        finally:
            self._worker.progress.running.discard(self.task)
            CURRENT.reset(token)

    async def start(self) -> None:
        task = self.task
        await self._worker.points.reach(Point("node", task.name, "start"), self._hold)
        started = NodeStarted(node=task.name, task=task.key, source=task.source)
        self._worker.channel.record(started, flush=True)

    async def end(self, error: BaseException | None = None, *, status: str = "ok") -> None:
        """Its last point comes when all its work is done, and its caller does not know that yet."""
        if self._has_ended:
            return
        self._has_ended = True
        self._worker.unseen_writes.sweep()
        ended = NodeEnded(node=self.task.name, task=self.task.key, status=status)
        if error:
            ended.status, ended.error = "error", describe(error)
        self._worker.channel.record(ended)
        if ended.status == "ok":
            await self._worker.points.reach(Point("node", self.task.name, "end"), self._hold)
