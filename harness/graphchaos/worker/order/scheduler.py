"""Makes a run repeatable, and tells the harness when the process is idle.

Every thread registers its waits here. The last one to block lets exactly one more thing happen,
in a fixed order: a checkpoint write, else the start of a task. With neither left the process is
idle, and the harness chooses: answer a request, wake a sleeper, jump the clock, or kill. Each of
those orders is one that a real scheduler could have produced.

In a directed process the harness also chooses which task starts.
"""

from __future__ import annotations

import _thread
import itertools
import math
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from graphchaos.formats.branches import Branch
from graphchaos.formats.protocol import Idle, Leftover, Waiting
from graphchaos.worker.base import clock
from graphchaos.worker.base.channel import Channel
from graphchaos.worker.base.child_exits import has_a_child
from graphchaos.worker.order import pollers
from graphchaos.worker.order.connections import Connections
from graphchaos.worker.order.holds import Hold, ThreadHold
from graphchaos.worker.order.parking import Wait

# The watchdog's patience with a thread that is not in a wait that we know.
_BLOCKED_PATIENCE_S = 0.2  # While the process uses no CPU: a lock, native I/O, a child.
_COMPUTING_PATIENCE_S = 5.0
_SLEEP_PATIENCE_S = 0.5  # Roughly how much longer than it asked a task may be left asleep.
_DIRECTED_PATIENCE_S = 10.0  # For the harness to choose, which it does only when we seem at rest.
_URGENT_S = 0.1
_IDLE_CPU_S = 0.01


class Writes(Protocol):
    @property
    def under_way(self) -> bool: ...

    def start_next(self) -> bool: ...

    def holding_up(self, since: float) -> str | None: ...


FindLeftovers = Callable[[Mapping[threading.Thread, Wait | None]], list[Leftover]]


class _Start(NamedTuple):
    order: tuple[str, ...]
    release: Callable[[], None]
    waiting: Waiting


@dataclass(order=True)
class Sleeper:
    """Sleeps end in the order that they would if computing took no time."""

    logical_end: float
    order: tuple[str, ...]
    deadline: float = field(compare=False)
    waiting: Waiting = field(compare=False)
    wake: Callable[[], None] | None = field(default=None, compare=False)  # Set once it is due.
    due_since: tuple[float, float] | None = field(default=None, compare=False)

    def is_overdue(self, now: float, cpu: float) -> bool:
        """Other tasks have kept it waiting too long. A slow machine alone does not count."""
        if self.wake is None:
            return False
        self.due_since = since, cpu_since = self.due_since or (now, cpu)
        return cpu - cpu_since > _SLEEP_PATIENCE_S / 2 or now - since > _SLEEP_PATIENCE_S * 4

    def rouse(self) -> None:
        wake, self.wake = self.wake, None
        if wake:
            wake()


class Scheduler:
    def __init__(self, channel: Channel, connections: Connections) -> None:
        self._channel, self._connections = channel, connections
        self.lock = _thread.RLock()
        self.active = False
        self.frozen = False  # No task starts: the process is to die as it is.
        self.is_directed = False
        self.package = ""  # The graph's.
        self.writes: Writes | None = None
        self.find_leftovers: FindLeftovers | None = None  # Set between turns.
        self.has_a_busy_child: Callable[[], bool] = has_a_child
        # Threads that wait for a child's work → until when that counts as this process working.
        self.awaiting_children: dict[int, float] = {}
        self._threads: dict[threading.Thread, Wait | None] = {}
        self._overlooked: set[threading.Thread] = set()
        self._starts: list[_Start] = []
        self._ids = itertools.count(1)
        self._busy: list[Waiting] = []
        self._no_start_since = 0.0  # While one has been waiting.
        self._sleepers: list[Sleeper] = []
        self._logical_now = 0.0
        # When work was last given to a thread or task. A poller gives none.
        self._handed_over_at = 0.0
        self._commands_seen = 0
        self._reported = False
        self._stalled_since = self._quiet_since = self._quiet_cpu = 0.0

    def start(self, *, is_directed: bool) -> None:
        self.is_directed = is_directed
        self._threads = {threading.current_thread(): None}
        self.active = True
        self._progress()
        os.register_at_fork(after_in_child=self._stop)

    def _stop(self) -> None:
        self.active = False
        self.lock = _thread.RLock()

    def thread_began(self, thread: threading.Thread) -> None:
        if self.active:
            with self.lock:
                self._threads[thread] = None
                self._handed_over_at = clock.now()

    def task_began(self) -> None:
        self._handed_over_at = clock.now()

    def thread_ended(self, thread: threading.Thread) -> None:
        if self.active:
            with self.lock:
                self._threads.pop(thread, None)
                self._overlooked.discard(thread)
                self._reported = False
                self._advance()

    def block(self, wait: Wait) -> bool:
        """Waits, as seen by the other threads. False if the deadline came first."""
        # Not current_thread(), which would make a dummy for a thread that is not Python's.
        thread = threading._active.get(_thread.get_ident())  # type: ignore[attr-defined]
        known = self.active and thread in self._threads
        try:
            if known:
                wait.may_poll = pollers.may_be_one(thread, wait, self.package)
                with self.lock:
                    self._threads[thread] = wait
                    self._overlooked.discard(thread)
                    self._reported = False
                    self._advance()
            return wait.block()
        finally:
            if known:
                with self.lock:
                    self._threads[thread] = None
                    self._reported = False
                    self._handed_over_at = clock.now() if wait.woken else self._handed_over_at
            wait.close()

    @property
    def busy_threads(self) -> list[threading.Thread]:
        return [thread for thread, wait in self._threads.items() if wait is None]

    def thread_hold(self, timeout: float | None = None) -> Hold:
        return ThreadHold(self.block, timeout)

    def start_in_order(
        self,
        order: tuple[str, ...],
        release: Callable[[], None],
        branch: Branch = (),
        kind: str = "start",
    ) -> None:
        with self.lock:
            if not self._starts:
                self._no_start_since = clock.now()
            self._starts.append(_Start(order, release, Waiting(next(self._ids), branch, kind)))

    @property
    def waiting_tasks(self) -> int:
        return len(self._starts)

    @contextmanager
    def busy(self, branch: Branch) -> Iterator[None]:
        """For a call that may wait for a database, and is one step all the same."""
        with self.lock:
            self._busy.append(waiting := Waiting(next(self._ids), branch, "busy"))
        try:
            yield
        finally:
            with self.lock:
                self._busy.remove(waiting)

    def let_go(self, id: int) -> None:
        for start in [each for each in self._starts if each.waiting.id == id]:
            self._starts.remove(start)
            self._no_start_since = clock.now()
            start.release()

    def _start_next(self) -> None:
        # The calls of a `ToolNode` share their task's order.
        first = min(self._starts, key=lambda s: (s.order, [f.rank for f in s.waiting.branch]))
        self.let_go(first.waiting.id)

    def fall_asleep(self, order: tuple[str, ...], seconds: float, branch: Branch) -> Sleeper:
        with self.lock:
            end, waiting = (
                self._logical_now + seconds,
                Waiting(next(self._ids), branch, "sleep", seconds),
            )
            sleeper = Sleeper(round(end, 9), order, clock.now() + seconds, waiting)
            self._sleepers.append(sleeper)
            return sleeper

    def get_up(self, sleeper: Sleeper) -> None:
        with self.lock:
            self._sleepers = [other for other in self._sleepers if other is not sleeper]
            if sleeper.deadline <= clock.now():
                self._logical_now = max(self._logical_now, sleeper.logical_end)

    def wake_sleeper(self) -> None:
        if sleeper := self._next_sleeper():
            sleeper.rouse()

    def _next_sleeper(self) -> Sleeper | None:
        horizon = min((s.deadline for s in self._sleepers), default=0) + _SLEEP_PATIENCE_S
        return min((s for s in self._sleepers if s.deadline <= horizon), default=None)

    def jump(self, offset: float) -> None:
        clock.offset = max(clock.offset, offset)
        for wait in self._threads.values():
            if wait and wait.deadline < math.inf:
                wait.nudge()

    def holding_up(self, since: float) -> str | None:
        """What has been ready to go on since then, and is still kept waiting by us."""
        if self._starts and self._no_start_since <= since:
            return "the start of a task"
        if any(sleeper.wake and sleeper.deadline <= since for sleeper in self._sleepers):
            return "a task whose sleep had ended"
        return self.writes.holding_up(since) if self.writes else None

    def obey(self, handle: Callable[[Any], None], command: Any) -> None:
        with self.lock:
            handle(command)
            self._commands_seen += 1
            self._reported = False
            self._advance()

    def _advance(self) -> None:
        waits = self._all_waiting()
        if waits is None:
            return
        watched = self._connections.survey(waits)
        if watched.unexplained:
            return
        self._progress()
        if self.writes and self.writes.start_next():
            return
        if self._starts and not self.frozen and not self.is_directed:
            self._start_next()
        elif not self._reported:
            self._reported = True
            self._report_idle(waits, watched.calls, opaque=watched.opaque)

    def _all_waiting(self) -> list[Wait] | None:
        waits = []
        for thread, wait in self._threads.items():
            if wait is not None:
                waits.append(wait)
            elif thread not in self._overlooked:
                return None
        now = clock.now()
        return None if any(wait.over(now) for wait in waits) else waits

    def _report_idle(self, waits: list[Wait], calls: dict[int, int], *, opaque: bool) -> None:
        silence_s = clock.now() - max(self._channel.news_at, self._handed_over_at)
        timer = min((pollers.latest_end(wait, silence_s) for wait in waits), default=math.inf)
        sleeper = self._next_sleeper()
        self._channel.send(
            Idle(
                commands_seen=self._commands_seen,
                calls_made=self._connections.calls_made,
                waiting_on=calls,
                next_timer=timer if timer < math.inf else None,
                sleeper_due=bool(sleeper and sleeper.wake),
                writing=bool(self.writes and self.writes.under_way),
                opaque=opaque or bool(self._overlooked) or (clock.fast and self._keeps_time()),
                handshakes=self._connections.handshakes(),
                leftovers=self.find_leftovers(self._threads) if self.find_leftovers else None,
                waiting=self._waiting() if self.is_directed and not self.frozen else [],
                handed_over_at=self._handed_over_at,
            )
        )

    def _waiting(self) -> list[Waiting]:
        held = [each.waiting for each in self._starts]
        return [*held, *(each.waiting for each in self._sleepers), *self._busy]

    def _keeps_time(self) -> bool:
        """An alarm and a child process keep real time, so whoever waits for one must too."""
        return signal.getitimer(signal.ITIMER_REAL)[0] > 0 or self.has_a_busy_child()

    def _progress(self) -> None:
        self._stalled_since = self._quiet_since = clock.real_monotonic()
        self._quiet_cpu = time.process_time()

    def watchdog(self) -> None:
        """Goes on without the threads whose waits we cannot see, so that order never deadlocks."""
        with self.lock:
            now, cpu = clock.real_monotonic(), time.process_time()
            for sleeper in self._sleepers:
                if sleeper.is_overdue(now, cpu) and not self.frozen:
                    sleeper.rouse()
            if self.is_directed and self._starts and not self.frozen:
                self._start_if_forgotten()
            if self._reported or self._channel.asking:
                self._progress()
                return
            urgent = now - self._stalled_since > _URGENT_S and self._timeout_is_near()
            if now - self._quiet_since < _BLOCKED_PATIENCE_S and not urgent:
                return
            unseen = set(self.busy_threads)
            working = cpu - self._quiet_cpu > _IDLE_CPU_S or any(map(_wants_cpu, unseen))
            working |= now < max(self.awaiting_children.copy().values(), default=0)
            self._quiet_since, self._quiet_cpu = now, cpu
            if urgent or not working or now - self._stalled_since > _COMPUTING_PATIENCE_S:
                self._overlooked |= unseen
                self._connections.overlook([wait for wait in self._threads.values() if wait])
                self._advance()

    def _start_if_forgotten(self) -> None:
        if clock.now() - self._no_start_since > _DIRECTED_PATIENCE_S:
            self._start_next()

    def _timeout_is_near(self) -> bool:
        """Keeping to our order must not be what makes one of the agent's timeouts expire."""
        soon = clock.now() + _URGENT_S * 2
        near = (wait.deadline for wait in self._threads.values() if wait and wait.deadline < soon)
        return any(all(abs(at - s.deadline) > 0.02 for s in self._sleepers) for at in near)


def _wants_cpu(thread: threading.Thread) -> bool:
    """On a loaded machine a thread can go without CPU and yet not be blocked. Linux can tell."""
    try:
        with open(f"/proc/self/task/{thread.native_id}/stat", "rb") as stat:
            return stat.read().rpartition(b")")[2].split()[0] in (b"R", b"D")
    except OSError:
        return thread.native_id is None
