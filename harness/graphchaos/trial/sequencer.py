"""A trial's clock, and the order in which things happen to the agent.

Whenever the agent and the gate are both at rest, with nothing on the wire between them, exactly
one thing is let go. In order of preference: a waiting request is served; a kill that was
waiting for rest goes ahead; a sleeping task is woken; the fast clock jumps to the next timer.

Under a fault with a schedule, that chooses among the requests and the tasks that wait to start.
"""

from __future__ import annotations

import asyncio
import itertools
import math
import time
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from graphchaos.formats.branches import Branch
from graphchaos.formats.protocol import Idle, Jump, LetGo, Waiting, WakeSleeper
from graphchaos.plugin.schedules import Schedule

T = TypeVar("T")

_BEAT_S = 0.25
_ORDER_PATIENCE_S = 3.0  # How long a request waits for its turn.
_SCHEDULE_PATIENCE_S = 10.0
_ASSUMED_TIMEOUT_S = 1.5  # Of an async client, which does not show us its own.
_WIRE_PATIENCE_S = 1.0  # How long bytes may seem to be on the wire before we stop waiting.
_REST_PATIENCE_S = 10.0  # How long a kill waits for an agent that never rests.


class Sequenced(Protocol):
    @property
    def idle(self) -> Idle | None:
        """Its latest report, if nothing has happened to it since."""

    def tell(self, command: object) -> None: ...


@dataclass
class Traffic:
    on_the_wire: bool = False  # Will arrive in a moment.
    on_a_bad_link: bool = False  # May take any time, all of it real.
    ignored: bool = False  # A client waits for a reply that will never come.


@dataclass(eq=False)
class _Rest:
    reached: asyncio.Future[None]
    until: Callable[[list[Idle]], bool]
    still: bool  # No sleeper is woken meanwhile.
    since: float


class Sequencer:
    def __init__(self, *, fast: bool, traffic: Callable[[], Traffic]) -> None:
        self.origin = time.monotonic()
        self.offset = 0.0
        self.workers: list[Sequenced] = []
        self.fast = fast
        self.at_a_prompt = False  # However long the user takes, no kill gives up waiting.
        self.schedule: Schedule | None = None
        self._traffic = traffic
        self._loop = asyncio.get_running_loop()
        self.failure: asyncio.Future[None] = self._loop.create_future()
        self._tasks: dict[asyncio.Task[Any], asyncio.Future[Any] | None] = {}
        self._outside = 0
        self._timers: dict[asyncio.Future[None], float] = {}
        self._paused: dict[asyncio.Future[None], float] = {}  # Timers, and the time left on each.
        self._last_resorts: set[asyncio.Future[None]] = set()
        self._alarm: asyncio.TimerHandle | None = None
        self._queue: dict[tuple[Any, ...], asyncio.Future[None]] = {}
        self._senders: dict[tuple[Any, ...], Waiting] = {}  # Of the requests in the queue.
        self._agents_timer = 0.0  # Its next one, when it was last at rest.
        self._round = 0
        self._arrivals = itertools.count()
        self._rests: list[_Rest] = []
        self._on_wire_since: float | None = None
        self._poked = False
        self._heartbeat = self._loop.call_later(_BEAT_S, self._beat)

    def now(self) -> float:
        return time.monotonic() + self.offset - self.origin

    @property
    def busy(self) -> bool:
        return bool(self._tasks)

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """The trial is not at rest while this task runs, unless it is in one of our waits."""
        task = self._loop.create_task(work)
        self._tasks[task] = None
        task.add_done_callback(self._finished)
        return task

    def _finished(self, task: asyncio.Task[Any]) -> None:
        del self._tasks[task]
        if not task.cancelled() and (error := task.exception()):
            self.fail(error)
        self.poke()

    def fail(self, error: BaseException) -> None:
        if not self.failure.done():
            self.failure.set_exception(error)

    async def wait(self, future: asyncio.Future[T]) -> T:
        """Waits for something that only the agent or a timer can bring about."""
        task = asyncio.current_task()
        assert task is not None
        self._tasks[task] = future
        self.poke()
        try:
            return await future
        finally:
            self._tasks[task] = None

    async def first_of(self, *futures: asyncio.Future[Any]) -> None:
        """Leaves the futures as they are."""
        any_done: asyncio.Future[None] = _AnyOf(futures)
        try:
            await self.wait(any_done)
        finally:
            any_done.cancel()

    async def outside(self, work: Awaitable[T]) -> T:
        """Waits for the real world: other things go on, but time cannot jump."""
        self._outside += 1
        try:
            return await self.wait(asyncio.ensure_future(work))
        finally:
            self._outside -= 1

    def timer(self, seconds: float, *, last_resort: bool = False) -> asyncio.Future[None]:
        """A last resort is not jumped to on its own: the agent may wait on what we cannot see.

        It ends the trial, so once it has rung the clock jumps no further for the agent.
        """
        future: asyncio.Future[None] = self._loop.create_future()
        self._timers[future] = self.now() + seconds
        if last_resort:
            self._last_resorts.add(future)
        self._ring()
        return future

    async def sleep(self, seconds: float) -> None:
        await self.wait(self.timer(seconds))

    async def skip(self, seconds: float, most_real_s: float) -> None:
        """Sleeps that long where the clock can jump, and otherwise only for a short while."""
        timer = self.timer(seconds)
        impatient = self._loop.call_later(most_real_s, _resolve, timer)
        try:
            await self.wait(timer)
        finally:
            impatient.cancel()

    def pause_timers(self) -> None:
        """Those that are set now. The clock itself goes on, since the agent can read it."""
        now = self.now()
        self._paused |= {future: at - now for future, at in self._timers.items()}
        self._timers.clear()
        self._ring()

    def resume_timers(self) -> None:
        if self._paused:
            now = self.now()
            self._timers |= {future: now + left for future, left in self._paused.items()}
            self._paused.clear()
            self._ring()

    def _ring(self) -> None:
        now = self.now()
        for future, deadline in list(self._timers.items()):
            if future.done() or deadline <= now:
                if future in self._last_resorts and not future.cancelled():
                    self.fast = False
                del self._timers[future]
                self._last_resorts.discard(future)
                _resolve(future)
        if self._alarm:
            self._alarm.cancel()
        if self._timers:
            self._alarm = self._loop.call_later(min(self._timers.values()) - now, self._ring)

    async def turn_in_order(
        self,
        order: tuple[Any, ...],
        client_timeout: float | None,
        branch: Branch = (),
        *,
        first: bool = False,
    ) -> None:
        """Requests sent at about the same time are served by `order`, not by who won the race."""
        turn: asyncio.Future[None] = self._loop.create_future()
        key = (-1 if first else self._round, order, next(self._arrivals))
        # Below zero, so that it is not the id of anything that waits in a worker.
        self._queue[key], self._senders[key] = turn, Waiting(-1 - key[-1], branch, "call")
        # The client's timeout is running, and our ordering must not be what makes it expire.
        timeout = math.inf if client_timeout is None else client_timeout or _ASSUMED_TIMEOUT_S
        since = self.now()
        impatient: asyncio.TimerHandle

        def give_way() -> None:
            nonlocal impatient
            # A schedule holds requests for longer. An async client's timeout is one of the timers.
            is_far = self._agents_timer > self.now() + _ASSUMED_TIMEOUT_S / 2
            if self.schedule and is_far and self.now() - since < _SCHEDULE_PATIENCE_S:
                impatient = self._loop.call_later(_BEAT_S, give_way)
            else:
                _resolve(turn)

        impatient = self._loop.call_later(min(timeout / 2, _ORDER_PATIENCE_S), give_way)
        try:
            await self.wait(turn)
        finally:
            impatient.cancel()
            del self._queue[key], self._senders[key]

    async def between_pieces(self, client_timeout: float | None) -> None:
        """Lets the agent take in a piece of a reply. The next goes before any waiting request."""
        await self.turn_in_order((), client_timeout, first=True)

    def rest(
        self, until: Callable[[list[Idle]], bool] = lambda _: True, *, still: bool = False
    ) -> asyncio.Future[None]:
        """Done when the agent has gone as far as it can, and its reports satisfy `until`."""
        rest = _Rest(self._loop.create_future(), until, still, time.monotonic())
        self._rests.append(rest)
        self.poke()
        return rest.reached

    def poke(self) -> None:
        if not self._poked:
            self._poked = True
            self._loop.call_soon(self._step)

    def _beat(self) -> None:
        self._heartbeat = self._loop.call_later(_BEAT_S, self._beat)
        reports = [report for worker in self.workers if (report := worker.idle)]
        for rest in self._rests:
            if self.at_a_prompt:
                rest.since = time.monotonic()
            if time.monotonic() - rest.since > _REST_PATIENCE_S and rest.until(reports):
                _resolve(rest.reached)
        self.poke()

    def _step(self) -> None:
        self._poked = False
        if any(waiting is None or waiting.done() for waiting in self._tasks.values()):
            return
        reports = [report for worker in self.workers if (report := worker.idle)]
        if len(reports) < len(self.workers):
            self._on_wire_since = None
            return
        traffic = self._traffic()
        if not traffic.on_the_wire:
            self._on_wire_since = None
        else:
            self._on_wire_since = self._on_wire_since or time.monotonic()
            if time.monotonic() - self._on_wire_since < _WIRE_PATIENCE_S:
                return
        unseen = traffic.on_the_wire or traffic.on_a_bad_link or self._outside > 0
        if self._serve_next() or self._end_a_rest(reports, unseen) or self._wake_a_sleeper():
            return
        if self.fast and not unseen and not any(report.opaque for report in reports):
            self._jump(reports, traffic)

    def _follow(self, schedule: Schedule) -> bool:
        reports = [(worker, report) for worker in self.workers if (report := worker.idle)]
        self._agents_timer = min((r.next_timer or math.inf for _, r in reports), default=0.0)
        requests = {self._senders[key]: self._queue[key] for key in sorted(self._queue)}
        held = {each: worker for worker, report in reports for each in report.waiting}
        chosen = schedule.choose([*held, *requests])
        if chosen is None or chosen.kind == "sleep":
            return False
        self._round += 1
        if chosen in requests:
            _resolve(requests[chosen])
        else:
            held[chosen].tell(LetGo(chosen.id))
        return True

    def _serve_next(self) -> bool:
        if self.schedule:
            return self._follow(self.schedule)
        if self._queue:
            self._round += 1
            _resolve(self._queue[min(self._queue)])
        return bool(self._queue)

    def _end_a_rest(self, reports: list[Idle], unseen: bool) -> bool:
        self._rests = [rest for rest in self._rests if not rest.reached.done()]
        for rest in self._rests:
            patient = unseen and time.monotonic() - rest.since < _WIRE_PATIENCE_S
            if not patient and rest.until(reports):
                _resolve(rest.reached)
                return True
        return False

    def _wake_a_sleeper(self) -> bool:
        for worker in self.workers:
            if worker.idle and worker.idle.sleeper_due and not any(r.still for r in self._rests):
                worker.tell(WakeSleeper())
                return True
        return False

    def _jump(self, reports: list[Idle], traffic: Traffic) -> None:
        timers = [report.next_timer for report in reports if report.next_timer is not None]
        live = {future: at for future, at in self._timers.items() if not future.done()}
        if timers or traffic.ignored or live.keys() - self._last_resorts:
            self.leap_to(min([*timers, *live.values()], default=math.inf))

    def leap_to(self, moment: float) -> None:
        gap = moment - self.now()
        if 0 < gap < math.inf:
            self.offset += gap
            for worker in self.workers:
                worker.tell(Jump(self.offset))
            self._ring()

    def skip_ahead(self) -> bool:
        """Once the agent has gone, nobody can notice a jump on either clock."""
        pending = [at for future, at in self._timers.items() if not future.done()]
        self.leap_to(min(pending, default=math.inf))
        self._ring()
        return bool(pending)

    async def close(self) -> None:
        for handle in filter(None, (self._heartbeat, self._alarm)):
            handle.cancel()
        tasks = list(self._tasks)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        if self._alarm:
            self._alarm.cancel()
        if not self.failure.cancel():
            self.failure.exception()


class _AnyOf(asyncio.Future[None]):
    """Counts as done the moment that one of its parts is, before any callback has run."""

    def __init__(self, parts: tuple[asyncio.Future[Any], ...]) -> None:
        super().__init__()
        self._parts = parts
        for part in parts:
            part.add_done_callback(self._part_done)

    def _part_done(self, _: object) -> None:
        for part in self._parts:
            part.remove_done_callback(self._part_done)
        if not super().done():
            self.set_result(None)

    def done(self) -> bool:
        return super().done() or any(part.done() for part in self._parts)


def _resolve(future: asyncio.Future[None]) -> None:
    if not future.done():
        future.set_result(None)
