"""Arriving at a point: it is recorded, and if a fault is aimed at it the harness rules."""

from __future__ import annotations

from graphchaos.formats.points import Point
from graphchaos.formats.protocol import Release
from graphchaos.history.events import PointReached
from graphchaos.worker.base.channel import MUTED, Channel
from graphchaos.worker.base.context import Progress
from graphchaos.worker.order.holds import Hold, HoldKind
from graphchaos.worker.order.scheduler import Scheduler
from graphchaos.worker.order.unseen_writes import UnseenWrites


class InjectedCheckpointError(ConnectionError):
    """What a `checkpoint_error` fault raises."""


class Points:
    def __init__(
        self,
        channel: Channel,
        progress: Progress,
        scheduler: Scheduler,
        unseen_writes: UnseenWrites,
    ) -> None:
        self._channel, self._progress, self._scheduler = channel, progress, scheduler
        self._unseen_writes = unseen_writes
        self.watched: frozenset[str] = frozenset()
        self.holding_write = False
        self._holds: dict[int, Hold] = {}
        self._releases: dict[int, Release] = {}

    async def reach(self, at: Point, hold: HoldKind, *, write: bool = False) -> None:
        self._unseen_writes.sweep()
        point = PointReached(name=str(at), scheduled_writes=self._progress.scheduled_writes)
        point.waiting_tasks, point.touches = self._scheduler.waiting_tasks, self._progress.touches
        self._channel.record(point)
        await self.consult(at, hold, write=write)

    async def consult(self, at: Point, hold: HoldKind, *, write: bool = False) -> None:
        # Faults count the first user's arrivals. A second user's are not in the history.
        if self.watched.isdisjoint(at.names) or not self._channel.connected or MUTED.get():
            return
        ruling = self._channel.ask(at)
        if ruling.delay_s:
            await hold(ruling.delay_s).wait()
        if not ruling.hold:
            return
        held = hold()
        with self._scheduler.lock:
            self._holds[ruling.id] = held
            if ruling.id in self._releases:
                held.release()
            elif write:
                # The graph would run on past a stalled write, and the point would mean nothing.
                self.holding_write = self._scheduler.frozen = True
        await held.wait()
        if self._releases[ruling.id].fail_write:
            raise InjectedCheckpointError(f"graphchaos made the write fail at {at}")

    def release(self, command: Release) -> None:
        self._releases[command.id] = command
        self.holding_write = self._scheduler.frozen = False
        if held := self._holds.pop(command.id, None):
            held.release()
