"""Arriving at a point: it is recorded, and if a fault is aimed at it the harness rules."""

from __future__ import annotations

from graphchaos.history.events import PointReached
from graphchaos.points import names_of
from graphchaos.protocol import Release
from graphchaos.worker.base.channel import CHANNEL
from graphchaos.worker.base.context import PROGRESS
from graphchaos.worker.base.unseen_writes import UNSEEN_WRITES
from graphchaos.worker.order.holds import Hold, HoldKind
from graphchaos.worker.order.scheduler import SCHEDULER


class InjectedCheckpointError(ConnectionError):
    """What a `checkpoint_error` fault raises."""


class Points:
    def __init__(self) -> None:
        self.watched: frozenset[str] = frozenset()
        self.holding_write = False
        self._holds: dict[int, Hold] = {}
        self._releases: dict[int, Release] = {}

    async def reach(self, name: str, hold: HoldKind, *, write: bool = False) -> None:
        UNSEEN_WRITES.sweep()
        point = PointReached(name=name, scheduled_writes=PROGRESS.scheduled_writes)
        point.waiting_tasks, point.touches = SCHEDULER.waiting_tasks, PROGRESS.touches
        CHANNEL.record(point)
        await self.consult(name, hold, write=write)

    async def consult(self, name: str, hold: HoldKind, *, write: bool = False) -> None:
        if self.watched.isdisjoint(names_of(name)) or not CHANNEL.connected:
            return
        ruling = CHANNEL.ask(name)
        if ruling.delay_s:
            await hold(ruling.delay_s).wait()
        if not ruling.hold:
            return
        held = hold()
        with SCHEDULER.lock:
            self._holds[ruling.id] = held
            if ruling.id in self._releases:
                held.release()
            elif write:
                # The graph would run on past a stalled write, and the point would mean nothing.
                self.holding_write = SCHEDULER.frozen = True
        await held.wait()
        if self._releases[ruling.id].fail_write:
            raise InjectedCheckpointError(f"graphchaos made the write fail at {name}")

    def release(self, command: Release) -> None:
        self._releases[command.id] = command
        self.holding_write = SCHEDULER.frozen = False
        if held := self._holds.pop(command.id, None):
            held.release()


POINTS = Points()
