"""The model tokens that a trial spent, and those that it wasted."""

from __future__ import annotations

from collections import defaultdict

from graphchaos.formats.results import TokenUse
from graphchaos.history.events import Tokens
from graphchaos.judging.evidence import Evidence


def token_use(evidence: Evidence) -> dict[str, TokenUse] | None:
    use: dict[str, TokenUse] = defaultdict(TokenUse)
    spent = evidence.history.of(Tokens)
    good = {attempt.request.id for attempt in evidence.attempts if attempt.good}
    paid_for = (evidence.requests[tokens.request] for tokens in spent)
    last_asker = {(request.turn, request.fingerprint): request.process for request in paid_for}
    for tokens in spent:
        request = evidence.requests[tokens.request]
        if last_start := evidence.last_starts.get((request.turn, request.task)):
            replayed = last_start.t > request.t or last_start.process != request.process
        else:
            # No task is known. Within one process, asking twice may be what the agent means to do.
            replayed = last_asker[request.turn, request.fingerprint] != request.process
        wasted = replayed or tokens.request not in good
        model = use[tokens.model]
        model.input += tokens.input
        model.output += tokens.output
        model.wasted += (tokens.input + tokens.output) * wasted
        service = evidence.services[tokens.service]
        if (cost := service.cost(tokens.model, tokens.input, tokens.output)) is not None:
            model.cost = (model.cost or 0.0) + cost
            model.wasted_cost = (model.wasted_cost or 0.0) + cost * wasted
    return dict(use) or None
