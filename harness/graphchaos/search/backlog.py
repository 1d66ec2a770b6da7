"""The order in which a search tries what it has planned."""

from __future__ import annotations

import asyncio
import itertools
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterator

from graphchaos.plugin.faults import ServiceFault
from graphchaos.runs.background import all_of
from graphchaos.search.pruning import Planned

_BESIDE_AN_EFFECT = 3  # In points.
_LANES_TO_ONE_THAT_WAITS = 3


def likeliest_first(groups: list[list[Planned]]) -> list[list[Planned]]:
    """Kills near an effect repeat it. Any request's failure can end the run, in whichever mode."""
    seen: set[str] = set()

    def remoteness(group: list[Planned]) -> tuple[int, int]:
        distance = min(each.candidate.distance for each in group)
        label = "; ".join(fault.label() for fault in group[0].candidate.faults)
        is_new = group[0].candidate.point is None and label not in seen
        seen.add(label)
        return min(distance, _BESIDE_AN_EFFECT) if is_new else distance, distance

    return sorted(groups, key=remoteness)


class Backlog:
    """Groups of trials, which several lanes take from at once.

    After a service's fault an agent mostly sleeps until its retry. Were such trials taken in a
    row, they would fill every lane and leave the cores idle, so few lanes prefer them.
    """

    def __init__(self) -> None:
        self._waiting: deque[list[Planned]] = deque()
        self._busy: deque[list[Planned]] = deque()

    def add(self, group: list[Planned]) -> None:
        waits = any(isinstance(fault, ServiceFault) for fault in group[0].candidate.faults)
        (self._waiting if waits else self._busy).append(group)

    def take(self, lane: int) -> list[Planned] | None:
        prefers_waiting = lane % _LANES_TO_ONE_THAT_WAITS == 1
        queue = self._waiting if prefers_waiting else self._busy
        queue = queue or self._waiting or self._busy
        return queue.popleft() if queue else None

    async def work_off(
        self, attempt: Callable[[list[Planned]], Awaitable[None]], lanes: int, deadline: float
    ) -> None:
        """An attempt may add more, so a lane that finds nothing waits for the others to end."""
        under_way, ended = 0, asyncio.Condition()

        async def work(lane: int) -> None:
            nonlocal under_way
            while time.monotonic() < deadline and (under_way or self._waiting or self._busy):
                if group := self.take(lane):
                    under_way += 1
                    await attempt(group)
                    under_way -= 1
                async with ended:
                    if group:
                        ended.notify_all()
                    elif under_way:
                        await ended.wait()

        await all_of(map(work, range(lanes)))

    def __iter__(self) -> Iterator[Planned]:
        return itertools.chain(*self._busy, *self._waiting)
