"""The outcome of a trial and its recovery time."""

from __future__ import annotations

from dataclasses import dataclass, field

from graphchaos.checks.story import Story
from graphchaos.faults import CHECKPOINTER
from graphchaos.history import events
from graphchaos.results import Outcome


@dataclass(frozen=True)
class Recovery:
    outcome: Outcome
    seconds: float | None = None
    end: events.TurnEnded | None = None
    still_failing: list[str] = field(default_factory=list)


def recovery(story: Story) -> Recovery:
    if not story.completed:
        return Recovery("failed")
    faults = story.history.of(events.FaultFired)
    if not faults:
        return Recovery("recovered")
    # The turn by which everything that went wrong had gone right again.
    turns = [fault.turn for fault in faults if fault.service in (None, CHECKPOINTER)]
    still_failing = []
    for service in dict.fromkeys(fault.service for fault in faults if fault.request is not None):
        hit = {fault.request for fault in faults if fault.service == service}
        attempts = [a for a in story.attempts if a.request.service == service]
        harmed = [a for a in attempts if a.request.id in hit and not a.good]
        since = max(((a.failure or a.request).t for a in harmed), default=None)
        good = [
            a
            for a in attempts
            if a.good and (a.request.id in hit if since is None else a.request.t >= since)
        ]
        if good:
            turns.append(good[0].request.turn)
        else:
            still_failing.append(str(service))
    if still_failing:
        return Recovery("degraded", still_failing=still_failing)
    ends = [end for turn, end in sorted(story.returned.items()) if turn >= max(turns)]
    start, end = faults[0].t, ends[0]
    return Recovery("recovered", max(end.t - start - _restarts_s(story, start, end.t), 0.0), end)


def _restarts_s(story: Story, start: float, end: float) -> float:
    began = {event.process: event.t for event in story.history.of(events.ProcessStarted)}
    for signal in story.history.of(events.Signal):
        if signal.name == "KILL" and signal.process + 1 in began:
            began[signal.process + 1] = min(began[signal.process + 1], signal.t)
    readies = story.history.of(events.ProcessReady)
    return sum(max(min(r.t, end) - max(began[r.process], start), 0.0) for r in readies)
