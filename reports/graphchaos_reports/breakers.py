"""Each breaker's state over a trial, with the times at which its service was under a fault."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from graphchaos_reports.folder import Record, SavedRun
from graphchaos_reports.selection import scenarios_in_turn
from graphchaos_reports.timeline import DAMAGE

_MOST_TRIALS = 18
_MOST_SERVICES = 8
_MOST_STEPS = 100
_SELECTORS = {"path", "when", "probability"}


@dataclass
class Strip:
    service: str
    trips: int
    steps: list[tuple[float, str]]  # Each change of state.
    windows: list[tuple[float, float | None]]  # With no end, it was never lifted.
    requests: list[float]


@dataclass
class BreakerTrial:
    trial: Record
    start: float = 0.0
    end: float = 1.0
    strips: list[Strip] = field(default_factory=list)
    kills: list[float] = field(default_factory=list)
    note: str = ""


def breaker_trials(run: SavedRun) -> tuple[list[BreakerTrial], int]:
    """The trial with the most trips in each scenario and mode, and how many were left out."""
    chosen = []
    for trials in (trials for by_mode in run.grid.values() for trials in by_mode.values()):
        if observed := [trial for trial in trials if trial["breaker_trips"]]:
            chosen.append(max(observed, key=lambda trial: (_trips(trial), not trial["baseline"])))
    # Where no breaker tripped, every line is flat.
    chosen = [trial for trial in chosen if _trips(trial)] or chosen[:3]
    most_trips_first = sorted(chosen, key=lambda trial: -_trips(trial))
    kept = {trial["id"] for trial in scenarios_in_turn(most_trips_first)[:_MOST_TRIALS]}
    shown = [_read(run, trial) for trial in most_trips_first if trial["id"] in kept]
    return shown, len(chosen) - len(shown)


def _trips(trial: Record) -> int:
    return int(sum(trial["breaker_trips"].values()))


def _read(run: SavedRun, trial: Record) -> BreakerTrial:
    try:
        events = run.history(trial)
        start = next((e["t"] for e in events if e["type"] == "turn_started"), 0.0)
        strips = [
            Strip(
                service,
                trips,
                _steps(events, service),
                _windows(events, trial, service),
                [e["t"] for e in events if e["type"] == "request" and e["service"] == service],
            )
            for service, trips in trial["breaker_trips"].items()
        ]
    except DAMAGE:
        return BreakerTrial(trial, note="Its history is missing or damaged.")
    note = ""
    if strips[_MOST_SERVICES:] or any(
        max(len(s.steps), len(s.requests)) > _MOST_STEPS for s in strips
    ):
        note = (
            f"At most {_MOST_SERVICES} breakers are shown, with {_MOST_STEPS} events of each kind."
        )
    for strip in strips:
        del strip.steps[_MOST_STEPS:], strip.windows[_MOST_STEPS:], strip.requests[_MOST_STEPS:]
    kills = [event["t"] for event in events if event["type"] == "signal"]
    end = max(events[-1]["t"], start + 0.001)
    return BreakerTrial(trial, start, end, strips[:_MOST_SERVICES], kills, note)


def _steps(events: list[Record], service: str) -> list[tuple[float, str]]:
    steps: list[tuple[float, str]] = []
    for event in events:
        seen = event["type"] == "breaker" and event["service"] == service
        if seen and (not steps or steps[-1][1] != event["state"]):
            steps.append((event["t"], str(event["state"])))
    return steps


def _windows(events: list[Record], trial: Record, service: str) -> list[tuple[float, float | None]]:
    windows: list[tuple[float, float | None]] = []
    requests = (e["id"] for e in events if e["type"] == "request" and e["service"] == service)
    last_request = max(requests, default=-1)
    for index, fault in enumerate(trial["faults"]):
        own = [e for e in events if e.get("fault") == index and e.get("service") == service]
        switches = [event["t"] for event in own if event["type"] == "window"]
        fired = [event["t"] for event in own if event["type"] == "fault"]
        if switches and "times" not in fault and "nth" not in fault:
            windows += zip(switches[::2], [*switches[1::2], None], strict=False)
        elif fired:  # A counted fault is armed from the first request that it hits to the last.
            is_spent = len(fired) >= (fault.get("times") or math.inf)
            # With no window to say so, one that spared a later request of its own has ended.
            struck = {event.get("request") for event in own}
            has_healed = not (switches or last_request in struck or _SELECTORS & fault.keys())
            lifted = next((t for t in switches[1::2] if t >= fired[-1]), None)
            windows.append((fired[0], fired[-1] if is_spent or has_healed else lifted))
    return windows
