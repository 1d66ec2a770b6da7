"""What the harness can make the graph's caller do in the middle of a turn."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Cancelled(BaseException):
    pass


class Caller:
    def __init__(self) -> None:
        self.answers_by_id = True
        self.withholds_answer = False
        self.disconnect: Callable[[], object] | None = None  # How an entry's caller leaves.
        self._cancelling = False
        self._task: asyncio.Task[object] | None = None

    @contextmanager
    def in_a_turn(self, *, is_async: bool) -> Iterator[None]:
        """Raises `Cancelled` if `cancel` ended it."""
        self._cancelling = False
        task = self._task = asyncio.current_task() if is_async else None
        try:
            yield
        except asyncio.CancelledError:
            if not self._cancelling:
                raise
            raise Cancelled from None
        finally:
            self._task = None
            if task and self._cancelling:
                task.uncancel()

    def cancel(self) -> None:
        """Cancels an async run's task. A sync one stops at the next edge of a task, or chunk."""
        if self.disconnect:
            self.disconnect()
            return
        self._cancelling = True
        if task := self._task:
            task.get_loop().call_soon_threadsafe(lambda: self._task is task and task.cancel())

    def stop_if_cancelled(self) -> None:
        if self._cancelling and self._task is None:
            raise Cancelled
