"""Decides when LangGraph's background checkpoint writes happen.

Left alone they race the graph and each other, so the same kill leaves different states. Here they
run one at a time. Normally each runs as soon as the process is otherwise waiting (`landed`). When
lazy, one runs only once LangGraph waits for it (`lost`). The saver itself is never wrapped.
"""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextvars
import sys
import threading
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from graphchaos.formats.points import Point
from graphchaos.history.events import Write
from graphchaos.history.json_data import describe
from graphchaos.worker.base import clock, stacks
from graphchaos.worker.base.channel import Channel
from graphchaos.worker.base.context import CURRENT, Progress, Task
from graphchaos.worker.order.arrivals import Points
from graphchaos.worker.order.holds import Hold, HoldKind, LoopHold, run_blocking
from graphchaos.worker.order.scheduler import Scheduler


@dataclass(eq=False)
class PendingWrite:
    before: Point | None  # None for LangGraph's own bookkeeping, which has no points.
    is_checkpoint: bool
    after: list[Any]  # The futures of the writes that it needs first.
    follows: str | None = None
    task: str | None = None
    future: Any = None
    number: int = 0
    outer: Task | None = field(default_factory=CURRENT.get)  # The task that its graph runs in.
    since: float = field(default_factory=clock.now)
    start: Callable[[], None] = field(default=lambda: None)

    @property
    def name(self) -> str | None:
        return self.before.write if self.before else None

    @property
    def waited_for(self) -> bool:
        if isinstance(self.future, concurrent.futures.Future):
            return bool(self.future._waiters or self.future._condition._waiters)  # type: ignore[attr-defined]
        # Whoever awaits a task adds a callback. LangGraph's own callbacks only keep its books.
        modules = (getattr(entry[0], "__module__", "") for entry in self.future._callbacks or ())
        return any(not (module or "").startswith(("langgraph", __name__)) for module in modules)


class WriteQueue:
    def __init__(
        self, channel: Channel, progress: Progress, scheduler: Scheduler, points: Points
    ) -> None:
        self._channel, self._progress, self._scheduler = channel, progress, scheduler
        self._points = points
        scheduler.writes = self
        self.lazy = False
        self.seen = False
        self.locked_out = False  # The running write waits for a commit that is held at a point.
        self._queued: dict[Any, PendingWrite] = {}  # By future, oldest first.
        self._running: PendingWrite | None = None
        self._writer: _Writer | None = None

    @property
    def under_way(self) -> bool:
        return self._running is not None and not self._points.holding_write and not self.locked_out

    def start_next(self) -> bool:
        if self._running or not self._queued:
            return False
        queued = self._queued.values()
        if self.lazy:
            # Checkpoints first: that loses the most, and nothing orders the two kinds.
            wanted = [write for write in queued if write.waited_for]
            write = next((w for w in wanted if w.is_checkpoint), wanted[0] if wanted else None)
        else:
            write = next(iter(queued))
        if write is None:
            return False
        while needed := next((self._queued[f] for f in write.after if f in self._queued), None):
            write = needed
        self._running = self._queued.pop(write.future)
        write.start()
        return True

    def holding_up(self, since: float) -> str | None:
        """A write that has been queued since then, and that LangGraph itself is waiting for."""
        old = [write for write in self._queued.values() if write.since <= since]
        if running := self._running:
            if isinstance(running.future, asyncio.Task):
                frames = stacks.of_task(running.future)
            else:
                ident = self._writer.thread.ident if self._writer else None
                frames = stacks.of_thread(sys._current_frames().get(ident or 0))
            # Short of the saver, there is nothing to wait for but another write.
            callers = (stacks.module(f) for f in frames if not stacks.is_plumbing(f))
            stalled = old if next(callers, "").startswith("langgraph.pregel") else []
        else:
            at_work = {task.parent for task in self._progress.running.copy()}
            stalled = [write for write in old if write.outer not in at_work]
        return f"the write {stalled[0].name or 'of its input'}" if stalled else None

    def _add(self, write: PendingWrite) -> None:
        with self._scheduler.lock:
            self.seen = True
            self._progress.scheduled_writes += 1
            write.number = self._progress.scheduled_writes
            self._queued[write.future] = write
        write.future.add_done_callback(self._done)

    def _done(self, future: Any) -> None:
        with self._scheduler.lock:
            self._queued.pop(future, None)
            if self._running and self._running.future is future:
                self._running = None

    async def _perform(
        self, write: PendingWrite, put: Callable[[], Awaitable[Any]], hold: HoldKind
    ) -> Any:
        if any(f.done() and (f.cancelled() or f.exception()) for f in write.after):
            return await put()  # Only raises the earlier write's error.
        began, error = None, None
        try:
            if write.before:
                await self._points.reach(write.before, hold, write=True)
            began = clock.now()
            await self._points.consult(Point("service", "checkpointer", "received"), hold)
            result = await put()
            await self._points.consult(Point("service", "checkpointer", "applied"), hold)
        except Exception as raised:
            error = describe(raised)
            raise
        finally:
            took = 0.0 if began is None else clock.now() - began
            done = Write(name=write.name or "writes", duration_s=took, error=error)
            done.number, done.follows, done.task = write.number, write.follows, write.task
            self._channel.record(done)
        if write.before:
            await self._points.reach(write.before._replace(edge="after"), hold, write=True)
        return result

    def submit_blocking(self, write: PendingWrite, put: Callable[[], Any]) -> Any:
        """Not on LangGraph's pool, which waiting writes would fill."""
        writer = self._writer = self._writer or _Writer(self._scheduler.thread_hold)
        future = write.future = concurrent.futures.Future[Any]()
        context = contextvars.copy_context()

        async def as_coroutine() -> Any:
            return put()

        def run() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    writing = self._perform(write, as_coroutine, self._scheduler.thread_hold)
                    result = context.run(run_blocking, writing)
                except BaseException as error:
                    future.set_exception(error)
                else:
                    future.set_result(result)

        write.start = lambda: writer.run(run)
        self._add(write)
        return future

    def submit_async(self, write: PendingWrite, put: Callable[[], Any], loop: Any) -> Any:
        turn: Hold = LoopHold()

        async def run() -> Any:
            await turn.wait()
            return await self._perform(write, put, LoopHold)

        write.future, write.start = loop.create_task(run()), turn.release
        self._add(write)
        return write.future


class _Writer:
    def __init__(self, new_hold: HoldKind) -> None:
        self._new_hold, self._hold = new_hold, new_hold()
        self._job: Callable[[], None] = lambda: None
        self.thread = threading.Thread(target=self._serve, name="graphchaos-writes", daemon=True)
        self.thread.start()

    def run(self, job: Callable[[], None]) -> None:
        self._job = job
        self._hold.release()

    def _serve(self) -> None:
        while True:
            run_blocking(self._hold.wait())
            self._hold = self._new_hold()
            self._job()
