"""How the agent treats a service that is failing."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from pydantic import Field, GetJsonSchemaHandler, model_validator

from graphchaos.evidence import Evidence, HistoryView
from graphchaos.formats.results import Finding
from graphchaos.formats.values import Count, Duration, Spec
from graphchaos.history import words
from graphchaos.history.events import Hangup, Request
from graphchaos.plugin.checks import NoEvidence, check
from graphchaos.plugin.services import undeclared

_FUTILE = (400, 401, 403, 404)
_CLOCK_SLACK_S = 0.002
_HANGUP_SLACK_S = 0.02  # A client may start its pause a moment before it closes the socket.


@check(default=True, beyond_doubt=True, tells_apart="states")
def respects_retry_after(evidence: Evidence, _: bool) -> Iterator[Finding]:
    """No retry comes before the time in Retry-After.

    No evidence: no reply had a Retry-After.
    """
    if not any(a.refusal and a.refusal.retry_after_s is not None for a in evidence.attempts):
        raise NoEvidence("no reply had a Retry-After")
    for retry in evidence.retries:
        asked_s = retry.failed.refusal and retry.failed.refusal.retry_after_s
        if asked_s and retry.pause_s < asked_s - _CLOCK_SLACK_S:
            yield evidence.finding(
                f"{words.request(retry.again)} was retried after {words.seconds(retry.pause_s)}",
                expected=f"a wait of {words.seconds(asked_s)}, as Retry-After asked",
                fix="Wait for the longer of Retry-After and your own back-off, or give up.",
                proof=retry.events,
                about=retry.again,
            )


class BackOff(Spec):
    at_least: Duration = Field(0.1, description="The shortest wait before a retry.")
    jitter: bool = Field(False, description="The waits must be drawn at random.")

    @model_validator(mode="before")
    @classmethod
    def _bare_duration(cls, data: Any) -> Any:
        return data if isinstance(data, dict | BackOff) else {"at_least": data}

    @classmethod
    def __get_pydantic_json_schema__(cls, core: Any, handler: GetJsonSchemaHandler) -> Any:
        full = dict(handler.resolve_ref_schema(handler(core)))
        return {"anyOf": [full, dict(full["properties"]["at_least"])]}


@check(setting=BackOff, when_true=BackOff(), counts=True, tells_apart="states")
def backs_off(evidence: Evidence, wanted: BackOff) -> Iterator[Finding]:
    """Each retry waits at least this long. `true` is 100ms.

    With `{at_least: 1s, jitter: true}`, the waits may not all be whole hundredths of a second, or
    each the same multiple of the last.

    No evidence: nothing was retried.
    """
    if not evidence.retries:
        raise NoEvidence("no request was retried")
    least_s = wanted.at_least
    for retry in evidence.retries:
        slack_s = _HANGUP_SLACK_S if isinstance(retry.failure, Hangup) else _CLOCK_SLACK_S
        if retry.pause_s < least_s - min(slack_s, least_s / 5):
            yield evidence.finding(
                f"{words.request(retry.again)} was retried after {words.seconds(retry.pause_s)}",
                expected=f"a pause of at least {words.seconds(least_s)}",
                fix="Back off exponentially, with jitter.",
                proof=retry.events,
                about=retry.again,
            )
    if wanted.jitter:
        yield from _without_jitter(evidence)


def _without_jitter(evidence: Evidence) -> Iterator[Finding]:
    """Goes by what the agent asked to sleep for, since a measured wait always varies a little."""
    by_place = defaultdict(list)
    for retry in evidence.retries:
        if retry.again.slept_s and not (
            retry.failed.refusal and retry.failed.refusal.retry_after_s
        ):
            by_place[retry.again.service, retry.again.node].append(retry.again)
    if not by_place:
        raise NoEvidence("no retry came after a sleep of the agent's own choosing")
    for sent in by_place.values():
        waits = [request.slept_s or 0.0 for request in sent]
        ratios = {round(later / earlier, 6) for earlier, later in itertools.pairwise(waits)}
        is_round = all(round(wait, 2) == round(wait, 9) for wait in waits)
        if is_round or (len(waits) > 2 and len(ratios) == 1):
            yield evidence.finding(
                f"{words.request(sent[0])} was retried after exactly "
                + ", ".join(map(words.seconds, waits[:4])),
                expected="waits that differ from one client to the next",
                fix="Add a random part to each wait, so that clients do not all retry at once.",
                proof=sent,
                about=sent[0],
            )


@check(counts=True, tells_apart="states")
def no_futile_retries(evidence: Evidence, _: bool) -> Iterator[Finding]:
    """No 400, 401, 403 or 404 is retried.

    No evidence: there was no such reply.
    """
    if not any(a.refusal and a.refusal.status in _FUTILE for a in evidence.attempts):
        raise NoEvidence("no request got a 400, 401, 403 or 404")
    renewed: set[int] = set()
    for retry in evidence.retries:
        failed, refusal = retry.failed.request, retry.failed.refusal
        if refusal is None or refusal.status not in _FUTILE:
            continue
        # A new token is worth one more try, and no more.
        has_new_token = (
            refusal.status in (401, 403) and retry.again.credentials != failed.credentials
        )
        if has_new_token and failed.id not in renewed:
            renewed.add(retry.again.id)
        else:
            yield evidence.finding(
                f"{words.request(retry.again)} was retried after a {refusal.status}",
                expected="no retry, since the same request will fail again",
                fix="Retry only 408, 429, 5xx and connection errors: set `retry_on`.",
                proof=retry.events,
                about=retry.again,
            )


@check(setting=dict[str, Count], problems=undeclared, counts=True, tells_apart="states")
def max_requests(evidence: Evidence, limits: dict[str, int]) -> Iterator[Finding]:
    """Each service gets at most this many requests, as in `{openai: 3}`."""
    for service, most in limits.items():
        sent = [request for request in evidence.requests.values() if request.service == service]
        sent = [request for request in sent if request.t < evidence.own_doing_until]
        if len(sent) > most:
            cause, fix = _why_so_many(evidence, sent)
            yield evidence.finding(
                f"{service} was sent {words.plural(len(sent), 'request')}{cause}",
                expected=f"at most {most}",
                fix=fix,
                proof=[sent[0], sent[most], sent[-1]],
                about=sent[most],
            )


def _why_so_many(evidence: Evidence, sent: list[Request]) -> tuple[str, str]:
    retries = [retry for retry in evidence.retries if retry.again.service == sent[0].service]
    inside = sum(evidence.sender(r.again) is evidence.sender(r.failed.request) for r in retries)
    if 0 < inside < len(retries):
        return (
            f"; {retries[0].again.node} was retried, and its client retried within each run",
            "Retries multiply. Keep one layer: the node's policy, or the client's `max_retries`.",
        )
    if retries:
        return f", {len(retries)} of them retries", "Allow fewer attempts, or add a breaker."
    node, runs = Counter(r.node for r in _one_for_each_task(sent)).most_common(1)[0]
    if node and runs > 1:
        return f"; {node} ran {words.times(runs)}", "Put a limit on the loop's iterations."
    return "", "Bound every loop, and keep replies in state so that they are not asked for again."


def _one_for_each_task(sent: list[Request]) -> list[Request]:
    return list({request.task: request for request in sent}.values())


def _good_replies(view: HistoryView, turn: int, service: str) -> Counter[str | None]:
    sent = (attempt.request for attempt in view.attempts if attempt.good)
    return Counter(r.fingerprint for r in sent if (r.turn, r.service) == (turn, service))


@check(follows=True, tells_apart="states")
def no_lost_replies(evidence: Evidence, _: bool) -> Iterator[Finding]:
    """A turn gets as many good replies from each service as in the baseline.

    No evidence: no turn that needs a reply returned, or the baseline had no good replies.
    """
    usual = [attempt.request for attempt in evidence.baseline.first.attempts if attempt.good]
    if not usual:
        raise NoEvidence("the baseline had no good replies")
    slots = {(r.turn, r.service): r for r in usual if r.turn in evidence.returned}
    if not slots:
        raise NoEvidence("no turn that needs a reply returned")
    for (turn, service), example in slots.items():
        right, again, replies = (
            _good_replies(view, turn, service)
            for view in (evidence.baseline.first, evidence.baseline.second, evidence)
        )
        wanted = min(right.total(), again.total())
        # The same reply again, as to a node that is retried, does not stand for a missing one.
        good = sum(min(n, right[sent] or max(right.values())) for sent, n in replies.items())
        if good < wanted:
            got = [a for a in evidence.attempts if a.request.turn == turn]
            failed = [a for a in got if a.failure and a.request.service == service]
            yield evidence.finding(
                f"turn {turn} returned with {good} of {wanted} good replies from {service}",
                expected="as many good replies as with no faults",
                fix="Retry the call, and treat a reply that cannot be parsed as a failure.",
                proof=[*(attempt.failure for attempt in failed[-2:]), evidence.returned[turn]],
                about=failed[-1].request if failed else example,
            )
