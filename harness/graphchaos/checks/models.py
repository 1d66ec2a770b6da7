"""Conversations with a model, and what they cost."""

from __future__ import annotations

import fnmatch
from collections import defaultdict
from collections.abc import Iterator

from graphchaos.checks.case import Case, NoEvidence
from graphchaos.history.events import Tokens
from graphchaos.results import Finding, TokenUse
from graphchaos_fakes import FAKES

_PER = 1_000_000


def _require_model_requests(case: Case) -> None:
    kinds = {case.scenario.services[request.service].kind for request in case.requests.values()}
    if not any(kind in FAKES and "script" in FAKES[kind].settings for kind in kinds):
        raise NoEvidence("no model was called")


def valid_conversation(case: Case, _: bool) -> Iterator[Finding]:
    _require_model_requests(case)
    for attempt in case.attempts:
        if attempt.request.unanswered_tool_calls:
            yield case.finding(
                f"{attempt.request.service} was sent a tool call with no result",
                expected="a result for every tool call",
                fix="Answer a failed tool call with an error message, and repair the history "
                "before the next model call.",
                proof=[attempt.request, attempt.response],
                about=attempt.request,
            )


def max_tokens(case: Case, most: int) -> Iterator[Finding]:
    _require_model_requests(case)
    spent = case.history.of(Tokens)
    total = sum(tokens.input + tokens.output for tokens in spent)
    if total > most:
        yield case.finding(
            f"{total:,} tokens were spent, on {len(spent)} replies",
            expected=f"at most {most:,}",
            fix="Limit the loop's iterations, and retry in one layer only.",
            proof=[case.requests[spent[0].request], case.requests[spent[-1].request]],
            about=case.requests[spent[-1].request],
        )


def token_use(case: Case) -> dict[str, TokenUse] | None:
    use: dict[str, TokenUse] = defaultdict(TokenUse)
    spent = case.history.of(Tokens)
    good = {attempt.request.id for attempt in case.attempts if attempt.good}
    paid_for = (case.requests[tokens.request] for tokens in spent)
    last_asker = {(request.turn, request.fingerprint): request.process for request in paid_for}
    for tokens in spent:
        request = case.requests[tokens.request]
        if last_start := case.last_starts.get((request.turn, request.task)):
            replayed = last_start.t > request.t or last_start.process != request.process
        else:
            # No task is known. Within one process, asking twice may be what the agent means to do.
            replayed = last_asker[request.turn, request.fingerprint] != request.process
        wasted = replayed or tokens.request not in good
        model = use[tokens.model]
        model.input += tokens.input
        model.output += tokens.output
        model.wasted += (tokens.input + tokens.output) * wasted
        prices = case.scenario.services[tokens.service].prices
        globs = (price for glob, price in prices.items() if fnmatch.fnmatchcase(tokens.model, glob))
        if price := prices.get(tokens.model) or next(globs, None):
            cost = (tokens.input * price.input + tokens.output * price.output) / _PER
            model.cost = (model.cost or 0.0) + cost
            model.wasted_cost = (model.wasted_cost or 0.0) + cost * wasted
    return dict(use) or None
