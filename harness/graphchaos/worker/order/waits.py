"""Routes Python's blocking primitives through the scheduler.

Events, semaphores, queues and futures all wait on a Condition. A wait that is not wrapped here
(a contended lock, native code) looks busy until the scheduler's watchdog overlooks it.
"""

from __future__ import annotations

import functools
import queue
import select
import selectors
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from graphchaos.worker.base import clock, patches
from graphchaos.worker.base.context import CURRENT, Progress, branch_of
from graphchaos.worker.base.frames import with_room_for_frames
from graphchaos.worker.order.holds import HoldKind, LoopHold, run_blocking
from graphchaos.worker.order.parking import Wait
from graphchaos.worker.order.scheduler import Scheduler


def install(scheduler: Scheduler, progress: Progress) -> None:
    def wait(condition: threading.Condition, timeout: float | None = None) -> bool:
        return _condition_wait(scheduler, condition, timeout)

    patches.patch("threading:Condition.wait", wait)
    _SimpleQueue.scheduler = scheduler
    patches.patch("queue:SimpleQueue", _SimpleQueue)
    _wrap_threads(scheduler)
    _wrap_sleeps(scheduler, progress)
    for kind in ("Select", "Poll", "Epoll", "Kqueue"):
        patches.wrap(f"selectors:{kind}Selector.select", functools.partial(_selecting, scheduler))


def _condition_wait(scheduler: Scheduler, condition: Any, timeout: float | None) -> bool:
    if not condition._is_owned():
        raise RuntimeError("cannot wait on un-acquired lock")
    wait = Wait(timeout)
    condition._waiters.append(wait)
    saved = condition._release_save()
    try:
        return scheduler.block(wait)
    finally:
        condition._acquire_restore(saved)
        if not wait.woken:
            with suppress(ValueError):
                condition._waiters.remove(wait)


class _SimpleQueue(queue.SimpleQueue[Any]):
    """Takes no lock in `put`, which thread pools call from finalisers."""

    scheduler: Scheduler

    def __init__(self) -> None:
        self._getters: list[Wait] = []

    def put(self, item: Any, block: bool = True, timeout: float | None = None) -> None:
        super().put(item)
        for getter in self._getters[:]:
            if not getter.woken:
                getter.release()
                break

    def put_nowait(self, item: Any) -> None:
        self.put(item)

    def get(self, block: bool = True, timeout: float | None = None) -> Any:
        deadline = None if timeout is None else clock.now() + timeout
        while block:
            wait = Wait(None if deadline is None else deadline - clock.now())
            self._getters.append(wait)
            try:
                if self.empty() and not self.scheduler.block(wait):
                    break
            finally:
                self._getters.remove(wait)
            with suppress(queue.Empty):
                return self._take()
        return self._take()

    def _take(self) -> Any:
        item = super().get(block=False)
        # The release meant for another item may have gone to this getter.
        if not self.empty():
            for getter in self._getters[:]:
                getter.release()
        return item


def _wrap_threads(scheduler: Scheduler) -> None:
    joiners: dict[threading.Thread, list[Wait]] = {}

    def ended(thread: threading.Thread) -> None:
        with scheduler.lock:
            for wait in joiners.pop(thread, ()):
                wait.release()
            scheduler.thread_ended(thread)

    def start_known(thread: threading.Thread) -> Any:
        if thread.ident is not None:
            return start(thread)  # Raises, as a second start should.
        joiners[thread] = []
        scheduler.thread_began(thread)
        try:
            return start(thread)
        except RuntimeError:
            ended(thread)
            raise

    @with_room_for_frames
    def bootstrap_known(thread: threading.Thread) -> None:
        try:
            bootstrap(thread)
        finally:
            ended(thread)

    def join_known(thread: threading.Thread, timeout: float | None = None) -> None:
        wait = Wait(timeout)
        with scheduler.lock:
            watched = (
                scheduler.active and thread in joiners and thread.ident != threading.get_ident()
            )
            if watched:
                joiners[thread].append(wait)
        if not watched:
            join(thread, timeout)
        elif scheduler.block(wait):
            join(thread)

    start = patches.patch("threading:Thread.start", start_known)
    join = patches.patch("threading:Thread.join", join_known)
    bootstrap = patches.patch("threading:Thread._bootstrap_inner", bootstrap_known)


async def _sleep_in_order(
    scheduler: Scheduler, progress: Progress, seconds: float, hold: HoldKind
) -> None:
    task = CURRENT.get()
    if task is None or not scheduler.active:
        return await hold(seconds).wait()
    progress.touches += 1
    task.slept_s = seconds
    sleeper = scheduler.fall_asleep(task.order, seconds, branch_of(task))
    had_company = bool(progress.running - task.lineage())
    try:
        await hold(seconds).wait()
        # With other tasks at work, who goes first must not depend on the machine's load.
        if had_company or scheduler.frozen or progress.running - task.lineage():
            turn = hold()
            sleeper.wake = turn.release
            await turn.wait()
    finally:
        scheduler.get_up(sleeper)


def _wrap_sleeps(scheduler: Scheduler, progress: Progress) -> None:
    def sleep(seconds: float) -> None:
        if isinstance(seconds, int | float) and seconds > 0:
            run_blocking(_sleep_in_order(scheduler, progress, seconds, scheduler.thread_hold))
        else:
            real_sleep(seconds)

    async def asleep(delay: float, result: Any = None) -> Any:
        if delay > 0:
            await _sleep_in_order(scheduler, progress, delay, LoopHold)
        else:
            await real_asleep(delay)
        return result

    real_sleep = patches.patch("time:sleep", sleep)
    real_asleep = patches.patch("asyncio:sleep", asleep)
    patches.patch("asyncio.tasks:sleep", asleep)


def _selecting(scheduler: Scheduler, real: Callable[..., Any]) -> Callable[..., Any]:
    def select_known(selector: selectors.BaseSelector, timeout: float | None = None) -> Any:
        ready = real(selector, 0)
        if ready or (timeout is not None and timeout <= 0):
            return ready
        fds = {
            key.fd: (select.POLLIN if key.events & selectors.EVENT_READ else 0)
            | (select.POLLOUT if key.events & selectors.EVENT_WRITE else 0)
            for key in selector.get_map().values()
        }
        scheduler.block(Wait(timeout, fds))
        return real(selector, 0)

    return select_known
