"""One history, with the views of it that several checks and figures need."""

from __future__ import annotations

import json
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from graphchaos.checks.attempts import Attempt, attempts_in
from graphchaos.checks.variation import Span
from graphchaos.history import events
from graphchaos.history.log import History
from graphchaos.paths import MISSING, dig


@dataclass(frozen=True)
class Rerun:
    finished: events.NodeEnded
    again: events.NodeStarted
    seconds: float


class Story:
    def __init__(self, history: History) -> None:
        self.history = history

    @cached_property
    def attempts(self) -> list[Attempt]:
        return attempts_in(self.history)

    @cached_property
    def requests(self) -> dict[int, events.Request]:
        return {request.id: request for request in self.history.of(events.Request)}

    @cached_property
    def span(self) -> Span:
        wall = self.history.of(events.TrialStarted)[0].wall
        return wall, wall + self.history.events[-1].t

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
        return Counter(effect.service for effect in self.history.of(events.Effect))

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
            starts[start.turn, start.task].append(start)
        return starts

    def runs_of(self, turn: int, task: str | None) -> list[events.NodeStarted]:
        return self._starts.get((turn, task), [])

    def sender(self, request: events.Request) -> events.NodeStarted | None:
        """The run of its task that sent a request."""
        runs = reversed(self.runs_of(request.turn, request.task))
        return next((r for r in runs if r.process == request.process and r.t <= request.t), None)

    def errors_name(self, service: str, turn: int, path: str | None) -> bool:
        """Whether the agent's error log, as that turn left it, names the service."""
        errors = dig(self.returned[turn].state, path) if path else MISSING
        if errors is MISSING:
            return False
        if isinstance(errors, dict):
            errors = {key: value for key, value in errors.items() if value}
        text = json.dumps(errors, ensure_ascii=False).replace("\\n", " ")
        return bool(re.search(rf"(?<![^\W_]){re.escape(service)}(?![^\W_])", text, re.IGNORECASE))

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
