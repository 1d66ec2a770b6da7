"""How the agent treats a service that is failing."""

from __future__ import annotations

from collections.abc import Iterator

from graphchaos.checks.case import Case, NoEvidence
from graphchaos.history import words
from graphchaos.history.events import Hangup
from graphchaos.results import Finding

_FUTILE = (400, 401, 403, 404)
_CLOCK_SLACK_S = 0.002
_HANGUP_SLACK_S = 0.02  # A client may start its pause a moment before it closes the socket.


def respects_retry_after(case: Case, _: bool) -> Iterator[Finding]:
    if not any(a.refusal and a.refusal.retry_after_s is not None for a in case.attempts):
        raise NoEvidence("no reply had a Retry-After")
    for retry in case.retries:
        asked_s = retry.failed.refusal and retry.failed.refusal.retry_after_s
        if asked_s and retry.pause_s < asked_s - _CLOCK_SLACK_S:
            yield case.finding(
                f"{words.request(retry.again)} was retried after {words.seconds(retry.pause_s)}",
                expected=f"a wait of {words.seconds(asked_s)}, as Retry-After asked",
                fix="Wait for the longer of Retry-After and your own back-off, or give up.",
                proof=retry.events,
                about=retry.again,
            )


def backs_off(case: Case, least_s: float) -> Iterator[Finding]:
    if not case.retries:
        raise NoEvidence("no request was retried")
    for retry in case.retries:
        slack_s = _HANGUP_SLACK_S if isinstance(retry.failure, Hangup) else _CLOCK_SLACK_S
        if retry.pause_s < least_s - min(slack_s, least_s / 5):
            yield case.finding(
                f"{words.request(retry.again)} was retried after {words.seconds(retry.pause_s)}",
                expected=f"a pause of at least {words.seconds(least_s)}",
                fix="Back off exponentially, with jitter.",
                proof=retry.events,
                about=retry.again,
            )


def no_futile_retries(case: Case, _: bool) -> Iterator[Finding]:
    if not any(a.refusal and a.refusal.status in _FUTILE for a in case.attempts):
        raise NoEvidence("no request got a 400, 401, 403 or 404")
    for retry in case.retries:
        if (refusal := retry.failed.refusal) and refusal.status in _FUTILE:
            yield case.finding(
                f"{words.request(retry.again)} was retried after a {refusal.status}",
                expected="no retry, since the same request will fail again",
                fix="Retry only 408, 429, 5xx and connection errors: set `retry_on`.",
                proof=retry.events,
                about=retry.again,
            )


def max_requests(case: Case, limits: dict[str, int]) -> Iterator[Finding]:
    for service, most in limits.items():
        sent = [request for request in case.requests.values() if request.service == service]
        if len(sent) > most:
            yield case.finding(
                f"{service} was sent {words.plural(len(sent), 'request')}",
                expected=f"at most {most}",
                fix="Retry in one layer only, and bound every loop.",
                proof=[sent[0], sent[most], sent[-1]],
                about=sent[most],
            )


def no_lost_replies(case: Case, _: bool) -> Iterator[Finding]:
    usual = [attempt.request for attempt in case.baseline.first.attempts if attempt.good]
    if not usual or not case.returned:
        raise NoEvidence("no turn returned" if usual else "the baseline had no good replies")
    for turn, service in dict.fromkeys((request.turn, request.service) for request in usual):
        right, again, got = (
            [a for a in story.attempts if (a.request.turn, a.request.service) == (turn, service)]
            for story in (case.baseline.first, case.baseline.second, case)
        )
        wanted = min(sum(a.good for a in right), sum(a.good for a in again))
        good = sum(attempt.good for attempt in got)
        if turn in case.returned and good < wanted:
            yield case.finding(
                f"turn {turn} returned with {good} of {wanted} good replies from {service}",
                expected="as many good replies as with no faults",
                fix="Retry the call, and treat a reply that cannot be parsed as a failure.",
                proof=[*[attempt.failure for attempt in got][-2:], case.returned[turn]],
                about=(got or right)[-1].request,
            )
