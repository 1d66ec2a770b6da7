"""Conversations with a model, and what they cost."""

from __future__ import annotations

from collections.abc import Iterator

from graphchaos.evidence import Attempt, Evidence
from graphchaos.formats.results import Finding
from graphchaos.formats.values import Count
from graphchaos.history.events import Tokens
from graphchaos.plugin.checks import NoEvidence, check

# What was sent, what was expected, and the fix.
_FLAWS = {
    "no_result": (
        "a tool call with no result",
        "a result for every tool call",
        "Answer a failed tool call with an error message, and repair the history before the next "
        "model call.",
    ),
    "stray_result": (
        "a tool result with no call",
        "every result follows its call",
        "When you trim or summarise messages, keep or drop a call together with its results.",
    ),
    "second_result": (
        "two results for one tool call",
        "one result for each tool call",
        "Before you add a result, see whether the call has one, or give the message a steady id so "
        "that it replaces the first.",
    ),
    "repeated_id": (
        "the same call or message twice",
        "each id is used once",
        "Send each message once: merge them by id, as `add_messages` does, and give a call that "
        "you make up an id of its own.",
    ),
    "late_result": (
        "other content between a tool call and its result",
        "results come first after their calls",
        "Put the result right after its call, and the user's new message after that.",
    ),
    "empty_content": (
        "a message with empty content",
        "every message has content",
        "Leave an empty message out of the thread, and give a tool's error some text.",
    ),
    "empty_calls": (
        "a message with `tool_calls: []`",
        "a list of calls has at least one",
        "When you remove a message's calls, remove the key too, also from `additional_kwargs`.",
    ),
}


def _flaw(evidence: Evidence, attempt: Attempt) -> str | None:
    """An upstream has rules of its own, so beyond calls with no result it is the judge."""
    request, response = attempt.request, attempt.response
    if request.unanswered_tool_calls:
        return "no_result"
    has_upstream = getattr(evidence.services[request.service], "upstream", None)
    is_refused = response is not None and response.status == 400
    return request.history_flaw if is_refused or not has_upstream else None


def _require_model_requests(evidence: Evidence) -> None:
    services = evidence.services
    if not any(services[request.service].is_model for request in evidence.requests.values()):
        raise NoEvidence("no model was called")


@check(default=True, tells_apart="states")
def valid_conversation(evidence: Evidence, _: bool) -> Iterator[Finding]:
    """A model is sent no history that its provider refuses.

    No evidence: no model was called.
    """
    _require_model_requests(evidence)
    for attempt in evidence.attempts:
        if flaw := _flaw(evidence, attempt):
            what, expected, fix = _FLAWS.get(flaw, (flaw, "a history that it accepts", ""))
            yield evidence.finding(
                f"{attempt.request.service} was sent {what}",
                expected=expected,
                title="A tool call is left with no result, so the model refuses the thread"
                if flaw == "no_result"
                else "The model refuses the thread's messages",
                why=f"it is sent {what}",
                code=flaw,
                fix=fix,
                proof=[attempt.request, attempt.response],
                about=attempt.request,
            )


@check(setting=Count, counts=True, tells_apart="states")
def max_tokens(evidence: Evidence, most: int) -> Iterator[Finding]:
    """The trial spends at most this many tokens, input and output, over all models.

    No evidence: no model was called.
    """
    _require_model_requests(evidence)
    spent = [each for each in evidence.history.of(Tokens) if each.t < evidence.own_doing_until]
    total = sum(tokens.input + tokens.output for tokens in spent)
    if total > most:
        yield evidence.finding(
            f"{total:,} tokens were spent, on {len(spent)} replies",
            expected=f"at most {most:,}",
            fix="Limit the loop's iterations, and retry in one layer only.",
            proof=[evidence.requests[spent[0].request], evidence.requests[spent[-1].request]],
            about=evidence.requests[spent[-1].request],
        )
