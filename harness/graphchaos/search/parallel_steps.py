"""What a kill leaves in a step whose parallel tasks do nothing but read.

While one task is held for its kill, the others run to their ends. They change nothing, so the state
is that at the end of the step, less what the held task had yet to do.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from graphchaos.history import events
from graphchaos.history.log import History
from graphchaos.search.crash_states import Place, State, Tally


def states(history: History, mode: str, *, writes_land: bool) -> dict[Place, State]:
    if not any(point.waiting_tasks for point in history.of(events.PointReached)):
        return {}
    writes_land = writes_land and mode != "exit" and bool(history.of(events.Write))
    found: dict[Place, State] = {}
    tally, step = Tally(mode), None
    for event in history:
        before = tally.state
        tally.add(event)
        if step and not step.take(event, before, tally):
            found.update(step.states() if step.is_complete else ())
            step = None
        if step is None and isinstance(event, events.PointReached) and _opens_a_step(event):
            step = _Step(event, writes_land)
            step.take(event, before, tally)
    return found


def _is_a_start(point: events.PointReached) -> bool:
    return (point.at.kind, point.at.edge) == ("node", "start")


def _opens_a_step(point: events.PointReached) -> bool:
    return _is_a_start(point) and point.waiting_tasks > 0


class _Moment(NamedTuple):
    event: events.Event
    task: int  # Tasks are numbered as they start.
    change: State
    place: Place | None


class _Step:
    def __init__(self, first: events.PointReached, writes_land: bool) -> None:
        self._first, self._writes_land = first, writes_land
        self._size = first.waiting_tasks + 1
        self._moments: list[_Moment] = []
        self._last_state: State | None = None
        self._tasks: dict[str | int | None, int] = {}  # By key, and by the id of each request.
        self._parent: str | None = None
        self._waiting: set[int] = set()  # The tasks that have a request open.
        self._current = self._started = self._ended = self._written = 0
        self._wrote_early = False  # An entry may instead save everything as its graph exits.

    @property
    def is_complete(self) -> bool:
        has_landed = self._wrote_early and self._written == self._size
        return self._ended == self._size and (has_landed or not self._writes_land)

    def take(self, event: events.Event, before: State, tally: Tally) -> bool:
        """False if the event is no part of such a step. The tally has the event already."""
        change = tally.state - before
        if isinstance(event, events.Write):
            belongs = self._take_write(event)
        elif isinstance(event, events.PointReached) and event.request is None:
            belongs = self._take_point(event)
        else:
            belongs = not change.shown and self._take_work(event, tally)
        if belongs:
            name = event.name if isinstance(event, events.PointReached) else None
            place = (name, tally.arrivals[name]) if name else None
            self._moments.append(_Moment(event, self._current, change, place))
            self._last_state = tally.state
        return belongs

    def _take_write(self, write: events.Write) -> bool:
        if not self._writes_land or write.error or write.task not in self._tasks:
            return False
        self._current = self._tasks[write.task]
        self._written += 1
        self._wrote_early |= self._ended < self._size
        return True

    def _take_point(self, point: events.PointReached) -> bool:
        if _is_a_start(point):
            self._started = self._current = self._started + 1
        is_as_foreseen = point.waiting_tasks == self._size - self._started
        fits = point.at.kind == "writes" or (point.at.kind == "node" and is_as_foreseen)
        return fits and point.touches == self._first.touches

    def _take_work(self, event: events.Event, tally: Tally) -> bool:
        match event:
            case events.NodeStarted():
                parent = event.task.rpartition("/")[0]
                fits = parent == self._parent if self._tasks else tally.is_alone(self._first)
                self._parent, self._tasks[event.task] = parent, self._current
                return fits
            case events.NodeEnded() | events.Request() if event.task not in self._tasks:
                return False
            case events.NodeEnded():
                self._current = self._tasks[event.task]
                self._ended += 1
            case events.Request():
                self._current = self._tasks[event.id] = self._tasks[event.task]
                if self._current in self._waiting:  # Holding one would not hold its task.
                    return False
                self._waiting.add(self._current)
            case events.PointReached() | events.Tokens() | events.Response():
                self._current = self._tasks.get(event.request, self._current)
                if isinstance(event, events.Response):
                    self._waiting.discard(self._current)
            case events.Branched():
                return False
        return True

    def states(self) -> Iterator[tuple[Place, State]]:
        """It goes backwards, and takes each moment out of the states that would lack it."""
        assert self._last_state
        if_held = dict.fromkeys(range(1, self._size + 1), self._last_state)
        # While a write is held, no other lands and no task starts.
        if_a_write_is_held = self._last_state
        work: dict[int, list[State]] = {task: [] for task in if_held}
        for event, task, change, place in reversed(self._moments):
            if place and isinstance(event, events.PointReached):
                yield place, if_a_write_is_held if event.at.is_write else if_held[task]
                for each in work[task] if _is_a_start(event) else ():
                    if_a_write_is_held -= each
            if_held[task] -= change
            if isinstance(event, events.Write):
                if_a_write_is_held -= change
            else:
                work[task].append(change)
