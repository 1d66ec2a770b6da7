"""Circuit breakers, from the states that the nodes gave out."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from graphchaos.checks.case import Case, NoEvidence
from graphchaos.checks.story import Story
from graphchaos.history import words
from graphchaos.history.events import BreakerSeen
from graphchaos.results import Finding
from graphchaos.scenario.expect import BreakerExpectation

_COOLDOWN_SLACK = 0.95  # An agent may time the cooldown from when the failing call began.


def _as_known_to(story: Story, service: str, process: int) -> list[BreakerSeen]:
    """Leaves out what a dead process said in a task that was then replayed."""
    seen = []
    for event in story.history.of(BreakerSeen):
        if event.service == service and event.process <= process:
            replay = story.last_starts.get((event.turn, event.task))
            if replay is None or not event.process < replay.process <= process:
                seen.append(event)
    return seen


def _trips(seen: list[BreakerSeen]) -> list[BreakerSeen]:
    pairs = itertools.pairwise([None, *seen])
    return [b for a, b in pairs if b and b.state == "open" and (a is None or a.state == "closed")]


def trip_counts(story: Story) -> dict[str, int] | None:
    seen = story.history.of(BreakerSeen)
    processes = {event.process for event in seen}
    counts = {
        service: max(len(_trips(_as_known_to(story, service, process))) for process in processes)
        for service in sorted({event.service for event in seen})
    }
    return counts or None


def breaker(case: Case, wanted: dict[str, BreakerExpectation]) -> Iterator[Finding]:
    counts = trip_counts(case) or {}
    last_process = max(event.process for event in case.history)
    for service, expectation in wanted.items():
        if service in counts:
            seen = _as_known_to(case, service, last_process)
            yield from _ending(case, service, expectation.ends, seen, counts[service])
            if expectation.cooldown:
                yield from _cooldown(case, service, expectation.cooldown, seen)
    if unseen := sorted(wanted.keys() - counts.keys()):
        hint = "" if case.scenario.observe.breakers else ". Name its path in observe.breakers"
        raise NoEvidence(f"no breaker was observed for {', '.join(unseen)}{hint}")


def _ending(
    case: Case, service: str, wanted: str, seen: list[BreakerSeen], trips: int
) -> Iterator[Finding]:
    failed = [a for a in case.attempts if a.request.service == service and a.failure]
    fix = ""
    if wanted == "stays_closed":
        problem = f"tripped {words.times(trips)}" if trips else None
    elif not trips:
        problem = f"never opened, after {words.plural(len(failed), 'failed request')}"
        fix = "Keep the failure count in state, so that it carries from one turn to the next."
    elif wanted == "recovers" and (not seen or seen[-1].state != "closed"):
        problem, fix = "opened and did not close again", "Probe once after a cooldown."
    else:
        problem = None
    if problem:
        yield case.finding(
            f"the {service} breaker {problem}",
            expected=f"it {wanted.replace('_', ' ')}",
            fix=fix,
            proof=[*_trips(seen)[:2], *seen[-1:], *(attempt.failure for attempt in failed[-1:])],
            about=failed[-1].request if failed else None,
            service=service,
        )


def _cooldown(
    case: Case, service: str, cooldown_s: float, seen: list[BreakerSeen]
) -> Iterator[Finding]:
    attempts = [attempt for attempt in case.attempts if attempt.request.service == service]
    for request in (attempt.request for attempt in attempts):
        state = next((event for event in reversed(seen) if event.t < request.t), None)
        if state is None or state.state == "closed":
            continue
        # The agent started its cooldown no sooner than the last failure before it said "open".
        opened = next((e for e in reversed(seen) if e.t < request.t and e.state == "open"), state)
        failures = [
            failure
            for attempt in attempts
            if (failure := attempt.failure) and failure.t <= request.t
            if failure.t <= opened.t or attempt.request.turn < request.turn
        ]
        if failures and request.t - failures[-1].t < cooldown_s * _COOLDOWN_SLACK:
            yield case.finding(
                f"a request left for {service} {words.seconds(request.t - failures[-1].t)} after "
                "its breaker opened",
                expected=f"none for {words.seconds(cooldown_s)}",
                fix="Check the breaker before each call, and keep its opening time in state.",
                proof=[failures[-1], opened, request],
                about=request,
            )
