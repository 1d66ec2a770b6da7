"""Finds the work that the agent still has under way once a turn has returned.

Work is the agent's if its code started it or is running in it. That leaves out what libraries keep
going for themselves, such as a pool's upkeep. Whatever only waits to be woken is no work either:
the one that could wake it is listed, if there is one.
"""

from __future__ import annotations

import asyncio
import functools
import math
import sys
import threading
from collections.abc import Iterator, Mapping
from types import FrameType
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from graphchaos.formats.protocol import Leftover
from graphchaos.worker.base import clock, patches, stacks
from graphchaos.worker.order import routines
from graphchaos.worker.order.connections import Connections
from graphchaos.worker.order.parking import Wait
from graphchaos.worker.order.scheduler import Scheduler

_WAITS_TO_BE_WOKEN = ("asyncio.locks", "asyncio.queues", "asyncio.tasks", "asyncio.taskgroups")


class Leftovers:
    def __init__(self, connections: Connections, scheduler: Scheduler) -> None:
        self._connections, self._scheduler = connections, scheduler
        # The agent's threads, tasks and timers → the line that started each.
        self._origins: WeakKeyDictionary[Any, str] = WeakKeyDictionary()
        # An app's calls that have not returned → each one's handler. It may have replied already.
        self.app_calls: dict[object, str] = {}
        # The timers of sleeps and timeouts → the task that each wakes.
        self._alarms: WeakKeyDictionary[asyncio.TimerHandle, int] = WeakKeyDictionary()
        self._first_turn_at = math.inf
        self._librarys_timers: WeakSet[asyncio.TimerHandle] = WeakSet()  # Those set since then.

    def note_turn(self) -> None:
        self._first_turn_at = min(self._first_turn_at, clock.now())

    def install(self) -> None:
        def start_noted(thread: threading.Thread) -> None:
            self._note(thread, sys._getframe(1))
            start(thread)

        def create_task_noted(*args: Any, **kwargs: Any) -> Any:
            task = create_task(*args, **kwargs)
            self._note(task, sys._getframe(1))
            self._scheduler.task_began()
            return task

        def call_at_noted(loop: Any, *args: Any, **kwargs: Any) -> Any:
            timer, caller = call_at(loop, *args, **kwargs), sys._getframe(1)
            if caller.f_code.co_name == "call_later" and caller.f_back:
                caller = caller.f_back
            if stacks.is_plumbing(caller):
                self._alarms[timer] = id(asyncio.current_task(loop))
            else:
                self._note(timer, caller)
                if timer not in self._origins and self._first_turn_at < math.inf:
                    self._librarys_timers.add(timer)
            return timer

        start = patches.patch("threading:Thread.start", start_noted)
        create_task = patches.patch("asyncio:BaseEventLoop.create_task", create_task_noted)
        call_at = patches.patch("asyncio:BaseEventLoop.call_at", call_at_noted)

    def _note(self, work: Any, caller: FrameType | None) -> None:
        while caller and stacks.is_plumbing(caller):
            caller = caller.f_back
        if caller and self._is_agents(caller):
            self._origins[work] = _line(caller)

    def _is_agents(self, frame: FrameType) -> bool:
        return stacks.is_agents(frame, self._scheduler.package)

    def find(self, threads: Mapping[threading.Thread, Wait | None]) -> list[Leftover]:
        tops = sys._current_frames()
        found: list[Leftover] = []
        for thread, wait in list(threads.items()):
            frames = stacks.of_thread(tops.get(thread.ident or 0))
            loop = next((f for f in frames if f.f_code is _RUN_LOOP), None)
            if loop:
                found += self._in_loop(loop.f_locals["self"])
            if not (loop and _is_polling(frames)) and not (wait and self._needs_waking(wait)):
                found += self._in_thread(thread, wait, frames)
        # A background task may have none of the agent's lines on its stack.
        unlisted = self.app_calls.copy().values() if all(each.endless for each in found) else ()
        return [*found, *(Leftover("a background task", at, None, False) for at in unlisted)]

    def _in_thread(
        self, thread: threading.Thread, wait: Wait | None, frames: list[FrameType]
    ) -> Iterator[Leftover]:
        due = wait.deadline if wait and not wait.fds and wait.deadline < math.inf else None
        origin = self._origins.get(thread)
        if isinstance(thread, threading.Timer) and origin and not any(map(self._is_agents, frames)):
            yield Leftover("a timer", origin, due, _rearms(thread.function))
            return
        # A pool's thread works for whoever gave it the job, not for whoever started it.
        pooled = any(stacks.module(frame) == "concurrent.futures.thread" for frame in frames)
        if source := self._source(frames) or origin or ("a thread pool" if pooled else None):
            yield Leftover("a thread", source, due, self._is_between_rounds(frames))
        elif wait and due and wait.since > self._first_turn_at:
            yield _librarys(due)

    def _in_loop(self, loop: Any) -> Iterator[Leftover]:
        alarms: dict[int | None, float] = {}
        for timer in sorted((t for t in loop._scheduled[:] if not t.cancelled()), reverse=True):
            due = clock.now() + timer.when() - loop.time()
            if origin := self._origins.get(timer):
                yield Leftover("a timer", origin, due, _rearms(timer._callback))
            elif timer in self._librarys_timers:
                yield _librarys(due)
            else:
                alarms[self._alarms.get(timer)] = due
        for task in asyncio.all_tasks(loop):
            frames = stacks.of_task(task)
            source = self._source(frames) or self._origins.get(task)
            if source and frames and (id(task) in alarms or not self._awaits_waking(frames[0])):
                sleeps = stacks.module(frames[0]).startswith(("graphchaos.", *_WAITS_TO_BE_WOKEN))
                wakes = alarms.get(id(task)) if sleeps else None
                yield Leftover("a task", source, wakes, self._is_between_rounds(frames))

    def _needs_waking(self, wait: Wait) -> bool:
        """The harness knows whether a request will be answered."""
        connections = (self._connections.by_fd.get(fd) for fd in wait.fds or ())
        return wait.deadline == math.inf and all(c and c.call is not None for c in connections)

    def _awaits_waking(self, innermost: FrameType) -> bool:
        """The agent's own frame can be innermost only if it awaits a future or another task."""
        return stacks.module(innermost) in _WAITS_TO_BE_WOKEN or self._is_agents(innermost)

    def _source(self, frames: list[FrameType]) -> str | None:
        return next((_line(frame) for frame in frames if self._is_agents(frame)), None)

    def _is_between_rounds(self, frames: list[FrameType]) -> bool:
        """A function that the loop has called is amid a round. With none of the agent's code on
        the stack, the loop may be a library's, as in `Thread(target=server.serve_forever)`."""
        own = [frame for frame in frames if self._is_agents(frame)]
        others = (frame for frame in frames if not stacks.module(frame).startswith("graphchaos."))
        return any(routines.is_between_rounds(f.f_code, f.f_lineno or 0) for f in own[:1] or others)


def _librarys(due: float) -> Leftover:
    return Leftover("a timer", "a library", due, endless=True, is_librarys=True)


def _is_polling(frames: list[FrameType]) -> bool:
    """Whether an event loop's thread is between callbacks."""
    return not any(stacks.module(frame) == "asyncio.events" for frame in frames)


def _rearms(function: Any) -> bool:
    while isinstance(function, functools.partial):
        function = function.func
    code = getattr(function, "__code__", None)
    return code is not None and routines.rearms_itself(code)


def _line(frame: FrameType) -> str:
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


_RUN_LOOP = asyncio.BaseEventLoop.run_forever.__code__
