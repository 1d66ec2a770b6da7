"""Adds to a history the traffic that neither a worker nor the gate could report as it happened."""

from __future__ import annotations

import json
import math
from pathlib import Path

from graphchaos.faults import CHECKPOINTER, LinkFault
from graphchaos.history.events import FaultWindow, Request, TurnEnded, TurnStarted, Write
from graphchaos.trial.stage import Stage


def add_to_history(stage: Stage, seal_log: Path) -> None:
    attempts: list[tuple[str, float]] = []
    if seal_log.exists():
        for line in seal_log.read_bytes().splitlines(keepends=True):
            entry = json.loads(line) if line.endswith(b"\n") else {}
            if "refused" in entry:
                stage.undeclared(entry["refused"])
            elif entry:
                attempts.append((entry["service"], entry["at"] - stage.wall))
        seal_log.unlink()
    for fault in stage.faults:
        if isinstance(fault, LinkFault) and not stage.board.state(fault).hits:
            for opened, closed in _windows(stage, fault):
                if fault.service == CHECKPOINTER:
                    _meet_checkpointer(stage, fault, opened, closed)
                for service, t in attempts:
                    if service == fault.service and opened <= t <= closed:
                        _add_attempt(stage, fault, t)


def _windows(stage: Stage, fault: LinkFault) -> list[tuple[float, float]]:
    index = stage.board.state(fault).index
    edges = [e.t for e in stage.events if isinstance(e, FaultWindow) and e.fault == index]
    return list(zip(edges[::2], [*edges[1::2], math.inf], strict=False))


def _meet_checkpointer(stage: Stage, fault: LinkFault, opened: float, closed: float) -> None:
    """Database drivers are native code, so what we know of the saver's use stands for its traffic.

    An outage that opened and closed between two writes has still cut the saver's connection.
    """
    for event in sorted(stage.events, key=lambda event: event.t):
        if isinstance(event, Write):
            overlaps = event.t >= opened and event.t - event.duration_s <= closed
            met = overlaps or (fault.cuts_connections and event.t >= opened)
        else:
            # A turn reads its thread as it starts. Of a command we know no more than that.
            reads = isinstance(event, TurnStarted) or (
                isinstance(event, TurnEnded) and stage.scenario.command is not None
            )
            met = reads and opened <= event.t <= closed
        if met:
            return stage.board.fired(fault, t=opened, service=CHECKPOINTER)
    return None


def _add_attempt(stage: Stage, fault: LinkFault, t: float) -> None:
    """A connection counts as a request while the gate cannot see it."""
    turns = [e for e in stage.events if isinstance(e, TurnStarted) and e.t <= t]
    call = stage.calls.begin(fault.service, "CONNECT", None)
    event: Request = call.event
    event.t = t
    if turns:
        event.turn, event.process = turns[-1].turn, turns[-1].process
    call.close(t, 0)
    if not call.bad_link:
        stage.board.fired(fault, t=t, service=fault.service, request=call.id)
