"""One history, with the views of it that several checks and figures need."""

from __future__ import annotations

import itertools
import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from graphchaos.formats.paths import MISSING, dig
from graphchaos.formats.results import Answer
from graphchaos.history import events
from graphchaos.history.log import History
from graphchaos.history.redact import Hidden
from graphchaos.judging.answers import answer_for, counted_effects, subject_of
from graphchaos.judging.attempts import Attempt, attempts_in
from graphchaos.judging.times import TimeSpan
from graphchaos.judging.variation import Sample, sample


@dataclass(frozen=True)
class Rerun:
    finished: events.NodeEnded
    again: events.NodeStarted
    seconds: float


def names(entry: Any, word: str) -> bool:
    """Whether an entry of an error log holds the word."""
    text = json.dumps(entry, ensure_ascii=False).replace("\\n", " ")
    return bool(re.search(rf"(?<![^\W_]){re.escape(word)}(?![^\W_])", text, re.IGNORECASE))


class HistoryView:
    def __init__(
        self,
        history: History,
        hidden: Hidden | None = None,
        assume: Mapping[str, Answer] | None = None,
    ) -> None:
        self.history = history
        self.hidden = hidden
        self.assume = assume or {}
        self.name: str | None = None  # Its file in the run folder, if it was saved.

    @cached_property
    def effects(self) -> list[events.Effect]:
        """Those that count, given the user's answers."""
        return counted_effects(self.history, self.assume)

    def answer_for(self, record: events.Effect | events.Outlet) -> Answer | None:
        return answer_for(subject_of(record), self.assume)

    def reveal(self, data: Any) -> Any:
        """A part of the history with its secrets back in it: to compare, and never to show."""
        return self.hidden.reveal(data) if self.hidden else data

    @cached_property
    def attempts(self) -> list[Attempt]:
        return attempts_in(self.history)

    @cached_property
    def requests(self) -> dict[int, events.Request]:
        return {request.id: request for request in self.history.of(events.Request)}

    def span_until(self, event: events.Event) -> TimeSpan:
        wall = self.history.of(events.TrialStarted)[0].wall
        moved = [0.0, *(start.calendar_s for start in self.history.of(events.ProcessStarted))]
        return TimeSpan(wall + min(moved), wall + event.t + max(moved))

    def state_sample(self, path: str) -> Sample:
        """A part of the final state, with its secrets back in it."""
        return sample(dig(self.reveal(self.state), path), self.span_until(self.history.events[-1]))

    @cached_property
    def timeout(self) -> events.TrialEnded | None:
        return next((end for end in self.history.of(events.TrialEnded) if end.timed_out), None)

    @cached_property
    def endings(self) -> dict[int, events.TurnEnded]:
        """How each turn's last attempt ended. A turn that was cut short has no entry."""
        endings = {}
        for event in self.history:
            if isinstance(event, events.TurnEnded):
                endings[event.turn] = event
            elif isinstance(event, events.TurnStarted):
                endings.pop(event.turn, None)
        return endings

    @property
    def abandoned(self) -> list[events.TurnAbandoned]:
        return self.history.of(events.TurnAbandoned)

    @cached_property
    def second_calls(self) -> list[events.TurnStarted]:
        """Each time that we, as its caller, invoked a process again in one turn."""
        starts = self.history.of(events.TurnStarted)
        pairs = itertools.pairwise(starts)
        return [b for a, b in pairs if (a.process, a.turn) == (b.process, b.turn)]

    @cached_property
    def returned(self) -> dict[int, events.TurnEnded]:
        return {turn: end for turn, end in self.endings.items() if end.error is None}

    @cached_property
    def last_ending(self) -> events.TurnEnded | None:
        turns = [event.turn for event in self.history.of(events.TurnStarted)]
        return self.endings.get(max([*turns, *self.endings], default=0))

    @property
    def completed(self) -> bool:
        return not self.timeout and self.last_ending is not None and not self.last_ending.error

    @property
    def state(self) -> Any:
        return self.last_ending.state if self.last_ending and self.completed else None

    @cached_property
    def effect_counts(self) -> Counter[str]:
        return Counter(effect.service for effect in self.effects if effect.is_counted)

    @cached_property
    def reruns(self) -> list[Rerun]:
        """Each run of a task that had finished already in that turn."""
        finished: dict[tuple[int, str], events.NodeEnded] = {}
        running: dict[tuple[int, str], events.NodeStarted] = {}
        reruns = []
        for event in self.history:
            if isinstance(event, events.NodeStarted) and (event.turn, event.task) in finished:
                running[event.process, event.task] = event
                reruns.append(Rerun(finished[event.turn, event.task], event, 0.0))
            elif isinstance(event, events.NodeEnded):
                if start := running.pop((event.process, event.task), None):
                    index = next(
                        i for i in reversed(range(len(reruns))) if reruns[i].again is start
                    )
                    reruns[index] = Rerun(reruns[index].finished, start, event.t - start.t)
                if event.status == "ok":
                    finished[event.turn, event.task] = event
        return reruns

    @cached_property
    def last_starts(self) -> dict[tuple[int, str | None], events.NodeStarted]:
        return {(start.turn, start.task): start for start in self.history.of(events.NodeStarted)}

    @cached_property
    def _starts(self) -> dict[tuple[int, str | None], list[events.NodeStarted]]:
        starts: dict[tuple[int, str | None], list[events.NodeStarted]] = defaultdict(list)
        for start in self.history.of(events.NodeStarted):
            starts[self.run_of(start.turn, start.task), start.task].append(start)
        return starts

    @cached_property
    def _resumed(self) -> dict[int, int]:
        """For each turn in which an entry goes on with a thread, the turn that gave its input."""
        began: dict[str | None, int] = {}
        resumed = {}
        for run in self.history.of(events.GraphRun):
            if run.how == "input":
                began[run.thread] = run.turn
            elif run.thread in began:
                resumed[run.turn] = began[run.thread]
        return resumed

    def run_of(self, turn: int, task: str | None) -> int:
        """The turn that a task's work belongs to. Answering an interrupt makes no new work."""
        return self._resumed.get(turn, turn) if task and "/" in task else turn

    @property
    def redeliveries(self) -> list[events.TurnStarted]:
        """Each time that an entry was sent an input that it had been sent before."""
        starts = self.history.of(events.TurnStarted)
        return [start for start in starts if start.call and start.how != "input"]

    def runs_of(self, turn: int, task: str | None) -> list[events.NodeStarted]:
        return self._starts.get((self.run_of(turn, task), task), [])

    def sender(self, request: events.Request) -> events.NodeStarted | None:
        """The run of its task that sent a request."""
        runs = reversed(self.runs_of(request.turn, request.task))
        return next((r for r in runs if r.process == request.process and r.t <= request.t), None)

    def place_in_run(self, request: events.Request) -> int:
        """How many other requests its run had sent to that service."""
        run, sent = self.sender(request), self.requests.values()
        earlier = (r for r in sent if r.t < request.t and r.service == request.service)
        others = {r.fingerprint for r in earlier if self.sender(r) is run}
        return len(others - {request.fingerprint})

    @cached_property
    def _ends(self) -> dict[tuple[int, str | None], list[events.NodeEnded]]:
        ends: dict[tuple[int, str | None], list[events.NodeEnded]] = defaultdict(list)
        for end in self.history.of(events.NodeEnded):
            ends[end.process, end.task].append(end)
        return ends

    def end_of(
        self, work: events.Request | events.NodeStarted | events.NodeEnded
    ) -> events.NodeEnded | None:
        """How the run that did this ended, unless its process died first."""
        return next(
            (e for e in self._ends.get((work.process, work.task), ()) if e.t >= work.t), None
        )

    def redone_by(self, request: events.Request) -> float:
        """When a later run of its task had finished, if one did."""
        last = self.last_starts.get((request.turn, request.task))
        end = self.end_of(last) if last else None
        is_redone = end and end.status == "ok" and last is not self.sender(request)
        return end.t if end and is_redone else math.inf

    def failed_write(self, during: events.Event) -> events.Write | None:
        """In that process and turn. What fails as a process shuts down has caused nothing."""
        for event in self.history:
            if (event.process, event.turn) == (during.process, during.turn):
                if isinstance(event, events.Write) and event.error:
                    return event
                if isinstance(event, events.TurnEnded) and event.t >= during.t:
                    break
        return None

    def forgot(self, request: events.Request) -> events.Event | None:
        """When the agent lost whatever it had learnt from a request, if it did."""
        end = self.end_of(request)
        if end and end.status == "cancelled":
            return end
        runs, sender = self.runs_of(request.turn, request.task), self.sender(request)
        restarts = [
            start
            for start in self.history.of(events.TurnStarted)
            if start.turn == request.turn and (end is None or start.how == "scratch")
        ]
        again = (e for e in (*runs, *restarts) if e.t > request.t and e is not sender)
        return min(again, key=lambda event: event.t, default=None)

    def errors_name(self, service: str, turn: int, path: str | None) -> bool:
        """Whether the agent's error log, as that turn left it, names the service."""
        errors = dig(self.returned[turn].state, path) if path else MISSING
        if errors is MISSING:
            return False
        if isinstance(errors, dict):
            errors = {key: value for key, value in errors.items() if value}
        return names(errors, service)

    def causes_between(self, first: events.Event, last: events.Event) -> list[events.Event]:
        """The faults and restarts that lie between two events."""
        kinds = (events.Signal, events.FaultFired, events.TurnStarted)
        between: list[events.Event]
        between = [e for e in self.history if isinstance(e, kinds) and first.t <= e.t <= last.t]
        signalled = {event.point for event in between if isinstance(event, events.Signal)}
        return [
            e
            for e in between
            if not isinstance(e, events.FaultFired) or not e.point or e.point not in signalled
        ][:4]
