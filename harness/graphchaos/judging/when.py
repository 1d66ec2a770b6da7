"""What a trial's faults did, as a user would say it."""

from __future__ import annotations

from graphchaos.formats.points import Point
from graphchaos.history import events, words
from graphchaos.judging.evidence import Evidence
from graphchaos.plugin.services import STORE

_MOMENTS = {
    ("node", "start"): "as {} starts",
    ("node", "end"): "as {} ends",
    ("writes", "before"): "before the result of {} is saved",
    ("writes", "after"): "just after the result of {} is saved",
    ("checkpoint", "before"): "before a checkpoint is saved",
    ("checkpoint", "after"): "just after a checkpoint is saved",
    ("interrupt", ""): "while {} waits for an answer",
    ("between_turns", ""): "between two inputs",
    ("service", "received"): "during {}",
    ("service", "streaming"): "in the middle of the reply to {}",
}


def when(evidence: Evidence) -> str:
    firsts = {each.fault: each for each in reversed(evidence.history.of(events.FaultFired))}
    told = (
        evidence.faults[index].in_words(*_place(evidence, fired))
        for index, fired in sorted(firsts.items(), key=lambda each: each[1].t)
    )
    return ", and ".join(dict.fromkeys(told))


def _place(evidence: Evidence, fired: events.FaultFired) -> tuple[str, str]:
    """Returns the request that it hit, and its point."""
    point, id = Point.named(fired.point or "between_turns"), fired.request
    arrivals = (p for p in evidence.history.of(events.PointReached) if p.t <= fired.t)
    if arrival := next((p for p in reversed(list(arrivals)) if fired.point in p.at.names), None):
        point, id = arrival.at, arrival.request
    request = evidence.requests.get(id or 0)
    effects = (each for each in evidence.history.of(events.Effect) if each.request == id)
    it = words.call(request, next(effects, None)) if request else f"a call to {fired.service}"
    if request and evidence.services[request.service].is_model:
        it = f"the call to {request.service}"
    elif request and request.service == STORE:
        it = f"the store's {request.path}"
    moment = _MOMENTS.get((point.kind, point.edge), "after {}")
    return it, moment.format(it if point.kind == "service" else point.subject)
