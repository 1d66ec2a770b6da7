"""The outcome of a trial and its recovery time."""

from __future__ import annotations

from dataclasses import dataclass, field

from graphchaos.formats.results import Outcome
from graphchaos.history import events
from graphchaos.judging.applied import route
from graphchaos.judging.evidence import Evidence
from graphchaos.judging.failures import Failure, same_call
from graphchaos.judging.history_view import HistoryView


@dataclass(frozen=True)
class Recovery:
    outcome: Outcome
    seconds: float | None = None
    end: events.TurnEnded | None = None
    dropped: list[str] = field(default_factory=list)  # What a degraded trial went without.


def recovery(evidence: Evidence) -> Recovery:
    if not evidence.completed:
        return Recovery("failed")
    faults = evidence.history.of(events.FaultFired)
    if not faults:
        return Recovery("recovered")
    hit = {fault.request for fault in faults}
    mended = {
        f: f.mended_by or _probe(evidence, f) for f in evidence.failures if f.request.id in hit
    }
    unmet = [s for s in evidence.shortfalls if s.instead is None or s in evidence.excuses.excused]
    dropped = [failure.request for failure, request in mended.items() if request is None]
    dropped += [shortfall.missing.usual.request for shortfall in unmet]
    if dropped:
        return Recovery("degraded", dropped=list(dict.fromkeys(map(_in_words, dropped))))
    # The turn by which everything that went wrong had gone right again.
    turn = max(event.turn for event in (*faults, *mended.values()) if event)
    ends = [end for number, end in sorted(evidence.returned.items()) if number >= turn]
    start, end = faults[0].t, ends[0]
    return Recovery("recovered", max(end.t - start - _restarts_s(evidence, start, end.t), 0.0), end)


def _probe(evidence: Evidence, failure: Failure) -> events.Request | None:
    """A request that the agent gave up on openly is made good by the next turn's.

    That is how a breaker recovers: nobody asks for an answer to the old question.
    """
    failed = failure.request
    breakers = (b for b in evidence.history.of(events.BreakerSeen) if b.service == failed.service)
    if failure not in evidence.error_log.reported and all(b.state == "closed" for b in breakers):
        return None
    later = (a.request for a in evidence.attempts if a.good and a.request.turn > failed.turn)
    return next((request for request in later if same_call(failed, request)), None)


def _in_words(request: events.Request) -> str:
    call = f"{request.service} {route(request)}" if request.path else f"a call to {request.service}"
    return call + (f" in {request.node}" if request.node else "")


def _restarts_s(view: HistoryView, start: float, end: float) -> float:
    began = {event.process: event.t for event in view.history.of(events.ProcessStarted)}
    for signal in view.history.of(events.Signal):
        if signal.name == "KILL" and signal.process + 1 in began:
            began[signal.process + 1] = min(began[signal.process + 1], signal.t)
    readies = view.history.of(events.ProcessReady)
    return sum(max(min(r.t, end) - max(began[r.process], start), 0.0) for r in readies)
