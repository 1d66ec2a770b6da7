"""What would outlive the process if it died at each point of a history."""

from __future__ import annotations

import hashlib
import itertools
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace

from graphchaos.history import events
from graphchaos.history.log import History

Place = tuple[str, int]  # A point, and which arrival at it.


@dataclass(frozen=True, slots=True)
class WorkDone:
    """What had been done, whether or not it was saved."""

    nodes: Counter[str] = field(default_factory=Counter)
    tools: Counter[str] = field(default_factory=Counter)
    reads: Counter[str] = field(default_factory=Counter)  # Requests, by service.
    finished: int = 0
    finished_s: float = 0.0

    def __sub__(self, other: WorkDone) -> WorkDone:
        return WorkDone(
            self.nodes - other.nodes,
            self.tools - other.tools,
            self.reads - other.reads,
            self.finished - other.finished,
            self.finished_s - other.finished_s,
        )


@dataclass(frozen=True, slots=True)
class State:
    """The numbers are digests of sets, so that the order in which things happened is left out."""

    shown: int  # Every event but a task's own: writes, requests, replies, outlets, faults, turns.
    reads: int  # Those of tasks' requests that only read. They are not in `shown`.
    stray_reads: int  # The same for native code and background threads, whose order can vary.
    touched: int  # The stretches in which the agent did something that no event shows.
    tasks: int
    work: WorkDone
    process: int

    def __sub__(self, other: State) -> State:
        """Each digest is a sum over events, so some events can be taken out again."""
        return State(
            self.shown - other.shown,
            self.reads - other.reads,
            self.stray_reads - other.stray_reads,
            self.touched - other.touched,
            self.tasks - other.tasks,
            self.work - other.work,
            self.process,
        )


def digest(*parts: Hashable) -> int:
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=16).digest())


def states(history: History, mode: str, *, writes_land: bool) -> dict[Place, State]:
    """Only where nothing else is under way.

    A kill lets the rest of the process run until it is at rest. `parallel_steps.py` works out
    what other tasks would do meanwhile.
    """
    tally, found = Tally(mode), {}
    for index, event in enumerate(history):
        tally.add(event)
        if isinstance(event, events.PointReached) and tally.is_alone(event):
            later = map(history.events.__getitem__, range(index + 1, len(history)))
            if _is_a_write(event) or _stays_still(event, tally.ended, later, writes_land):
                found[event.name, tally.arrivals[event.name]] = tally.state
    return found


def points_alone(history: History) -> Iterator[events.PointReached]:
    """Those at which no other task is under way, or waits to start."""
    tally = Tally("")
    for event in history:
        tally.add(event)
        if isinstance(event, events.PointReached) and tally.is_alone(event):
            yield from () if event.waiting_tasks else (event,)


def state_when_struck(history: History, mode: str, fault: int) -> State:
    tally = Tally(mode)
    for event in history:
        if isinstance(event, events.FaultFired) and event.fault == fault:
            break
        tally.add(event)
    return tally.state


def course(history: History) -> int:
    """Equal for runs that differ in nothing but their checkpoint writes."""
    tally = Tally("")
    for event in history:
        if not isinstance(event, events.Write):
            tally.add(event)
    state = tally.state
    return state.shown + state.reads + state.stray_reads + state.tasks


def task_endings(history: History) -> int:
    """Equal for runs in which each task ran as often, and ended in the same way."""
    ends = history.of(events.NodeEnded)
    return sum(digest(end.process, end.turn, end.task, end.status) for end in ends)


def _is_a_write(point: events.PointReached) -> bool:
    """A write begins only when all else is at rest, and no task starts while it is held."""
    return point.at.is_write


def _stays_still(
    point: events.PointReached, ended: str, later: Iterable[events.Event], writes_land: bool
) -> bool:
    if point.waiting_tasks:
        return False
    # Tasks start, and requests are served, only at rest. At a task's end its threads may run on.
    if point.request is not None or point.at.edge == "start":
        return True
    has_met_a_point = False
    for event in later:
        if isinstance(event, events.Write):  # One that was queued already would land.
            return not (writes_land and event.number <= point.scheduled_writes)
        if isinstance(event, events.Request | events.Outlet) and not has_met_a_point:
            return False
        if isinstance(event, events.NodeStarted):
            if event.task.startswith(f"{ended}/"):  # It called a task, and did not wait for it.
                return False
            if not writes_land or not point.scheduled_writes:
                return True
        if isinstance(event, events.PointReached):
            if not has_met_a_point and event.touches != point.touches:
                return False
            has_met_a_point = True
    return True


class Tally:
    def __init__(self, mode: str) -> None:
        self.arrivals: Counter[str] = Counter()
        self.ended = ""  # The last task to have done so.
        self._saves_at_exit = mode == "exit"  # Its checkpoints hold other things than the others'.
        self._shown = self._reads = self._touched = self._tasks = self._touches = self._process = 0
        self._stray_reads = 0
        self._work = WorkDone()
        self._running: dict[str, float] = {}
        self._requests: dict[int, Hashable] = {}  # Their ids depend on who won a race.
        self._sent: Counter[tuple[str | None, str]] = Counter()
        self._senders: dict[int, str | None] = {}  # By request, apart from models' answers.
        self._answers: set[int] = set()  # The requests that a model has answered.
        self._open: set[int] = set()
        self._readers: set[int] = set()  # The requests that only read.
        self._strays: set[int] = set()  # Those of them that no task sent.
        self._pending: Counter[str] = Counter()  # By checkpoint, the digests of its writes.
        self._parents: set[str] = set()
        self._written: Counter[str | None] = Counter()  # By task.
        self._asked = self._processes = 0
        self._volatile_runs: list[bool] = []

    @property
    def state(self) -> State:
        digests = self._shown, self._reads, self._stray_reads, self._touched, self._tasks
        return State(*digests, self._work, self._process)

    def is_alone(self, point: events.PointReached) -> bool:
        keys = sorted(self._running)
        nested = all(inner.startswith(f"{outer}/") for outer, inner in itertools.pairwise(keys))
        return nested and self._open <= {point.request} and self._processes == 1

    def add(self, event: events.Event) -> None:
        # An interrupt is answered after its point.
        if self._asked:
            self._shown, self._asked = self._shown + self._asked, 0
            self._drop_unread_writes()
        if (what := self._what_it_leaves(event)) is not None:
            left = digest(event.type, event.process, event.turn, what)
            id = event.id if isinstance(event, events.Request) else getattr(event, "request", 0)
            if not self._is_about_reading(event):
                self._shown += left
            elif id in self._strays:
                self._stray_reads += left
            else:
                self._reads += left

    def _is_about_reading(self, event: events.Event) -> bool:
        match event:
            case events.Request():
                return event.only_reads
            case events.NodeEnded():
                sent = {id for id, task in self._senders.items() if task == event.task}
                return event.status == "ok" and sent <= self._readers
            case events.StoreCall():
                return not event.writes
            case events.PointReached() | events.Response() | events.Tokens():
                return event.request in self._readers
        return isinstance(event, events.Branched)

    def _what_it_leaves(self, event: events.Event) -> Hashable:
        match event:
            case events.PointReached():
                return self._arrive(event)
            case events.NodeStarted():
                self._running[event.task] = event.t
                self._work = replace(self._work, nodes=self._work.nodes + Counter([event.node]))
                return None
            case events.NodeEnded():
                return self._end(event)
            case events.ToolStarted():
                self._work = replace(self._work, tools=self._work.tools + Counter([event.tool]))
                return None
            case events.Printed() | events.Caught() | events.Drew():
                return None
            case events.Read() | events.Connected():
                return None
            case events.GraphRun():
                self._volatile_runs.append(event.volatile)
            case events.Write():
                # What an entry saves in memory is lost wherever it is killed.
                if not self._volatile_runs or not all(self._volatile_runs):
                    self._land(event)
                return None
            case events.Request():
                self._sent[event.task, event.service] += 1
                self._senders[event.id] = event.task
                self._open.add(event.id)
                if event.only_reads:
                    self._readers.add(event.id)
                    self._strays.update(() if event.task else [event.id])
                    reads = self._work.reads + Counter([event.service])
                    self._work = replace(self._work, reads=reads)
                nth = self._sent[event.task, event.service]
                self._requests[event.id] = event.task, event.service, nth
                return self._requests[event.id]
            case events.Tokens():
                self._answers.add(event.request)
            case events.Response(status=200) if event.request in self._answers:
                # Until it is saved, it is lost whether or not it has been read.
                self._open.discard(event.request)
                self._senders.pop(event.request, None)
                return None
            case events.Response() | events.Hangup():
                self._open.discard(event.request)
            case events.Effect() if event.stored:  # It is put in afterwards.
                return None
            case events.TurnStarted():
                self._drop_unread_writes()
            case events.ProcessStarted():
                self._processes += 1
            case events.ProcessEnded():
                self._processes -= 1
                self._running.clear()
                self._open.clear()
        request, task = getattr(event, "request", None), getattr(event, "task", None)
        return self._requests.get(request or 0), task

    def _land(self, write: events.Write) -> None:
        """A resume reads no pending writes of a checkpoint that has a child."""
        # Parallel tasks of one node share a name, and either may write first.
        self._written[write.task] += 1
        which = (write.task, self._written[write.task]) if write.task else write.number
        place = write.process, write.turn, write.name, which
        self._shown += (landed := digest(*place, bool(write.error), self._saves_at_exit))
        if write.follows and not write.error and not self._saves_at_exit:
            if write.is_checkpoint:
                self._parents.add(write.follows)
                self._drop_unread_writes()
            else:
                self._pending[write.follows] += landed

    def _drop_unread_writes(self) -> None:
        """Only beside an event that counts, so that a write always parts two points of one run."""
        for checkpoint in self._parents.intersection(self._pending):
            self._shown -= self._pending.pop(checkpoint)

    def _arrive(self, point: events.PointReached) -> Hashable:
        self.arrivals[point.name] += 1
        self._process = point.process
        if point.request is not None:
            is_a_second_name = point.at.edge == "effect"
            return None if is_a_second_name else (point.name, self._requests.get(point.request))
        if point.touches != self._touches:
            self._touches = point.touches
            self._touched += digest(point.name, self.arrivals[point.name])
        if point.at.kind == "interrupt":
            self._asked = digest(point.name)
        return None

    def _end(self, end: events.NodeEnded) -> Hashable:
        took_s, work = end.t - self._running.pop(end.task, end.t), self._work
        self.ended = end.task
        self._tasks += digest(end.process, end.turn, end.task)
        if end.status == "ok":
            self._work = replace(
                work, finished=work.finished + 1, finished_s=work.finished_s + took_s
            )
        # The judge asks whether the task that sent a request lived to use the reply.
        has_sent = end.task in self._senders.values()
        return (end.task, end.status) if end.status != "ok" or has_sent else None
