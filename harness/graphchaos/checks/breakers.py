"""Circuit breakers, from the states that the nodes gave out."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import Field, GetJsonSchemaHandler, model_validator

from graphchaos.evidence import Evidence, as_known_at, trip_counts, trips_in
from graphchaos.formats.results import Finding
from graphchaos.formats.values import AnyCase, Duration, Positive, Spec
from graphchaos.history import words
from graphchaos.history.events import BreakerSeen
from graphchaos.plugin.checks import NoEvidence, check
from graphchaos.plugin.services import undeclared

_COOLDOWN_SLACK = 0.95  # An agent may time the cooldown from when the failing call began.


Ending = Literal["opens", "recovers", "stays_closed"]


class BreakerExpectation(Spec):
    ends: Annotated[Ending, AnyCase] = Field(description="What the breaker must do.")
    cooldown: Duration | None = Field(None, description="No request may leave for this long.")
    probes: Positive | None = Field(None, description="The most requests to let through half-open.")

    @model_validator(mode="before")
    @classmethod
    def _bare_ending(cls, data: Any) -> Any:
        return {"ends": data} if isinstance(data, str) else data

    @classmethod
    def __get_pydantic_json_schema__(cls, core: Any, handler: GetJsonSchemaHandler) -> Any:
        full = dict(handler.resolve_ref_schema(handler(core)))
        return {"anyOf": [full, dict(full["properties"]["ends"])]}


@check(setting=dict[str, BreakerExpectation], problems=undeclared, tells_apart="states")
def breaker(evidence: Evidence, wanted: dict[str, BreakerExpectation]) -> Iterator[Finding]:
    """Each service's circuit breaker `opens`, `recovers` or `stays_closed`.

    With `{news: {ends: opens, cooldown: 2s}}`, no request may leave that soon after it opens.
    With `probes: 1`, one request may then leave before it has a good reply or opens again.

    No evidence: the breaker was not observed, or it closed but the service never answered again.
    """
    counts = trip_counts(evidence) or {}
    unproven = []
    for service, expectation in wanted.items():
        if service not in counts:
            hint = (
                "" if evidence.scenario.observe.breakers else ". Name its path in observe.breakers"
            )
            unproven.append(f"no breaker was observed for {service}{hint}")
            continue
        seen = as_known_at(evidence, service)
        findings = list(_ending(evidence, service, expectation.ends, seen, counts[service]))
        yield from findings
        if expectation.cooldown:
            yield from _cooldown(evidence, service, expectation.cooldown, seen)
        if expectation.probes:
            yield from _probes(evidence, service, expectation.probes, seen)
        if expectation.ends == "recovers" and not findings and not _was_probed(evidence, service):
            unproven.append(f"the {service} breaker closed, but {service} never answered again")
    if unproven:
        raise NoEvidence("; ".join(unproven))


def _was_probed(evidence: Evidence, service: str) -> bool:
    """A breaker that is merely wiped, as by a restart, closes too."""
    seen = evidence.history.of(BreakerSeen)
    opened = next(event for event in seen if (event.service, event.state) == (service, "open"))
    return _answered_well(evidence, service, opened.t, math.inf)


def _answered_well(evidence: Evidence, service: str, start: float, end: float) -> bool:
    replies = (a.response for a in evidence.attempts if a.good and a.request.service == service)
    return any(reply and start <= reply.t <= end for reply in replies)


def _ending(
    evidence: Evidence, service: str, wanted: str, seen: list[BreakerSeen], trips: int
) -> Iterator[Finding]:
    failed = [a for a in evidence.attempts if a.request.service == service and a.failure]
    fix = ""
    if wanted == "stays_closed":
        problem = f"tripped {words.times(trips)}" if trips else None
        # It can open and half-open between two outputs.
        if not trips and any(event.state == "half-open" for event in seen):
            problem = "was half-open"
    elif not trips:
        problem = f"never opened, after {words.plural(len(failed), 'failed request')}"
        fix = "Count each failure. If its threshold is higher than that, let the fault last longer."
        if len({attempt.request.turn for attempt in failed}) > 1:
            fix = "Keep the failure count in state, and see that a new turn does not reset it."
    elif wanted == "recovers" and (not seen or seen[-1].state != "closed"):
        problem, fix = "opened and did not close again", "Probe once after a cooldown."
    else:
        problem = None
    if problem:
        yield evidence.finding(
            f"the {service} breaker {problem}",
            expected=f"it {wanted.replace('_', ' ')}",
            fix=fix,
            proof=[*trips_in(seen)[:2], *seen[-1:], *(attempt.failure for attempt in failed[-1:])],
            about=failed[-1].request if failed else None,
            service=service,
        )


def _cooldown(
    evidence: Evidence, service: str, cooldown_s: float, seen: list[BreakerSeen]
) -> Iterator[Finding]:
    attempts = [attempt for attempt in evidence.attempts if attempt.request.service == service]
    for request in (attempt.request for attempt in attempts):
        before = [event for event in reversed(seen) if event.t < request.t]
        tripped = [event for event in before if event.state != "closed"]
        if not tripped:
            continue
        # The agent started its cooldown no sooner than the last failure before it said "open".
        opened = next((event for event in tripped if event.state == "open"), tripped[0])
        closed = before[0].state == "closed"
        failures = [
            failure
            for attempt in attempts
            if (failure := attempt.failure) and failure.t <= request.t
            if failure.t <= opened.t or (attempt.request.turn < request.turn and not closed)
        ]
        # A success may close it early. Being wiped may not.
        if closed and failures and _answered_well(evidence, service, failures[-1].t, request.t):
            continue
        if failures and request.t - failures[-1].t < cooldown_s * _COOLDOWN_SLACK:
            yield evidence.finding(
                f"a request left for {service} {words.seconds(request.t - failures[-1].t)} after "
                "its breaker opened",
                expected=f"none for {words.seconds(cooldown_s)}",
                fix="Check the breaker before each call, and keep its opening time in state.",
                proof=[failures[-1], opened, request],
                about=request,
            )


def _probes(
    evidence: Evidence, service: str, most: int, seen: list[BreakerSeen]
) -> Iterator[Finding]:
    attempts = [attempt for attempt in evidence.attempts if attempt.request.service == service]
    for opened in (event for event in seen if event.state == "open"):
        later = [attempt for attempt in attempts if attempt.request.t > opened.t]
        if not later:
            return
        decided = [e.t for e in seen if e.state != "half-open" and e.t > later[0].request.t]
        answered = [attempt.response.t for attempt in later if attempt.good and attempt.response]
        until = min([*decided, *answered], default=math.inf)
        if len(sent := [each.request for each in later if each.request.t < until]) > most:
            yield evidence.finding(
                f"the {service} breaker let {len(sent)} requests through while it was half-open",
                expected=f"at most {most}",
                fix="Let one call probe, with no retry, and turn the others away until it ends.",
                proof=[opened, *sent],
                about=sent[most],
            )
            return
