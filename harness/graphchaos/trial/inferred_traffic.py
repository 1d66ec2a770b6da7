"""Adds to a history the traffic that neither a worker nor the gate could report as it happened."""

from __future__ import annotations

import math
from collections.abc import Iterator
from pathlib import Path

from graphchaos.formats.points import Point
from graphchaos.history.events import (
    Event,
    FaultWindow,
    PointReached,
    ProcessReady,
    Request,
    Signal,
    TurnEnded,
    TurnStarted,
    Write,
)
from graphchaos.plugin.faults import LinkFault
from graphchaos.plugin.services import CHECKPOINTER
from graphchaos.trial import seal_log
from graphchaos.trial.state import TrialState


def add_to_history(trial: TrialState, log: Path, *, server_used: bool = True) -> None:
    """`server_used` is False for a command that left nothing on the checkpointer's server."""
    attempts: list[tuple[str, float]] = []
    for entry in seal_log.entries(log):
        if "refused" in entry:
            trial.undeclared(entry["refused"])
        elif "doubt" in entry:
            trial.doubt("confined", entry["doubt"])
        elif "service" in entry:
            attempts.append((entry["service"], entry["at"] - trial.wall))
    log.unlink(missing_ok=True)
    for fault in trial.faults:
        if not isinstance(fault, LinkFault):
            continue
        if fault.service != CHECKPOINTER:
            _add_stopped_requests(trial, fault, [t for to, t in attempts if to == fault.service])
        elif server_used and _saver_may_have_felt(trial, fault):
            for opened, closed in _windows(trial, fault):
                if _meets_checkpointer(trial, fault, opened, closed):
                    trial.injector.fired(fault, t=opened, service=CHECKPOINTER)


def _add_stopped_requests(trial: TrialState, fault: LinkFault, attempts: list[float]) -> None:
    if not fault.can_stop_requests:
        return
    state = trial.injector.state(fault)
    if not state.hits and not state.unfelt:
        for opened, closed in _windows(trial, fault):
            for t in attempts:
                if opened <= t <= closed:
                    _add_attempt(trial, fault, t)
    else:
        for call in list(state.unfelt):
            if call.exchange is None and call.event.method != "CONNECT":
                trial.injector.felt(fault, call)


def _saver_may_have_felt(trial: TrialState, fault: LinkFault) -> bool:
    had_errors = any(isinstance(e, Write | TurnEnded) and e.error for e in trial.events)
    return fault.is_felt_by_a_driver(had_errors=had_errors)


def _windows(trial: TrialState, fault: LinkFault) -> list[tuple[float, float]]:
    index = trial.injector.state(fault).index
    edges = [e.t for e in trial.events if isinstance(e, FaultWindow) and e.fault == index]
    return list(zip(edges[::2], [*edges[1::2], math.inf], strict=False))


def _meets_checkpointer(trial: TrialState, fault: LinkFault, opened: float, closed: float) -> bool:
    """Database drivers are native code, so what we know of the saver's use stands for its traffic.

    An outage that opened and closed between two uses has still cut the saver's connection.
    """
    uses = _turns if trial.scenario.command else _reads_and_writes
    by_process: dict[int, list[Event]] = {}
    for event in sorted(trial.events, key=lambda event: event.t):
        by_process.setdefault(event.process, []).append(event)
    for events in by_process.values():
        ready = next((e.t for e in events if isinstance(e, ProcessReady)), math.inf)
        was_cut = fault.cuts_connections and ready <= closed
        if any(ended >= opened and (began <= closed or was_cut) for began, ended in uses(events)):
            return True
    return False


def _reads_and_writes(events: list[Event]) -> Iterator[tuple[float, float]]:
    """When one process used the saver, from and to."""
    unfinished: dict[str, float] = {}
    started = False
    for event in events:
        match event:
            case TurnStarted():  # A turn reads its thread as it starts.
                started = True
                yield event.t, event.t
            case TurnEnded() if not started:  # A restart that did not get that far.
                yield event.t, event.t
            case PointReached() if event.at.edge == "before":
                unfinished[event.at.write] = event.t
            case Signal(point=str(name)) if (point := Point.named(name)).edge == "before":
                unfinished.pop(point.write, None)  # It was killed before that write was sent.
            case Write():
                unfinished.pop(event.name, None)
                if event.duration_s:  # Else an injected error took its place.
                    yield event.t - event.duration_s, event.t
    for began in unfinished.values():
        yield began, events[-1].t


def _turns(events: list[Event]) -> Iterator[tuple[float, float]]:
    """Of a command we know only that it reads its thread as a turn starts, and saves as it ends."""
    return ((e.t, e.t) for e in events if isinstance(e, TurnStarted | TurnEnded))


def _add_attempt(trial: TrialState, fault: LinkFault, t: float) -> None:
    """A connection counts as a request while the gate cannot see it."""
    turns = [e for e in trial.events if isinstance(e, TurnStarted) and e.t <= t]
    state = trial.injector.state(fault)
    hits = state.hits
    call = trial.calls.begin(fault.service, "CONNECT", None)
    event: Request = call.event
    event.t = t
    if turns:
        event.turn, event.process = turns[-1].turn, turns[-1].process
    call.close(t, 0)
    if state.hits == hits:
        trial.injector.fired(fault, t=t, service=fault.service, request=call.id)
