"""What a conversation says about how far it has come."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise

from graphchaos_fakes.bodies import json_object
from graphchaos_fakes.models.conversation import Conversation, Message, ToolCall
from graphchaos_fakes.values import KnownValues
from graphchaos_fakes.values.names import vocabulary
from graphchaos_fakes.values.options import listed
from graphchaos_fakes.values.scalars import TAKE

_ERROR = re.compile(r"\W{0,3}(\w*(error|exception)|invalid|unknown|failed)\b", re.IGNORECASE)
_DEMAND = re.compile(r"must be one of|did you mean|(allowed|valid) \w+ are", re.IGNORECASE)
_SUGGESTION = re.compile(r"did you mean:? ['\"`]?([\w@./-]*\w)", re.IGNORECASE)
_PLAIN_WORD = re.compile(r"(?<!\S)[\"'(]?([A-Z]?[a-z]+)[\"').,:;!?]*(?!\S)")
_CALENDAR = re.compile(
    r"(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?|jan(uary)?|feb(ruary)?|mar(ch)?"
    r"|apr(il)?|may|june?|july?|aug(ust)?|sep(tember)?|oct(ober)?|(nov|dec)(ember)?|[ap]m|[a-f]+"
)


def gist(text: str) -> str:
    """Its plain words, without anything that could be an id or a time."""
    plain = (word.lower() for word in _PLAIN_WORD.findall(text))
    return " ".join(word for word in plain if not _CALENDAR.fullmatch(word))


def last_take(messages: Sequence[Message]) -> int:
    """A loop may send one message each time round, so the model's own texts carry the count."""
    texts = (message.text for message in messages if message.role != "tool")
    return max((int(number) for text in texts for number in TAKE.findall(text)), default=0)


def turn_starts(messages: Sequence[Message]) -> list[int]:
    """Where the user spoke after an answer. A message with a name is another agent's."""
    return [0] + [
        at
        for at, (before, message) in enumerate(pairwise(messages), 1)
        if message.role == "user"
        and not message.name
        and before.role == "assistant"
        and not before.calls
    ]


def results(messages: Sequence[Message]) -> list[tuple[ToolCall, Message]]:
    calls: dict[str, ToolCall] = {}
    paired = []
    for message in messages:
        calls |= {call.id: call for call in message.calls}
        if message.role == "tool" and message.call_id in calls:
            paired.append((calls[message.call_id], message))
    return paired


def knowledge(asked: Conversation, tool: str = "") -> KnownValues:
    """What was said and returned, and what the errors of `tool` demanded."""
    known, messages = KnownValues(asked.knows), asked.messages
    calls = {id(result): call for call, result in results(messages)}
    for message in messages:
        call = calls.get(id(message))
        if call is None:
            if message.role != "assistant":
                known.read(message.text)
        elif not _is_error(message):
            known.read(message.text, call.name)
        elif call.name == tool:
            for name, options in corrections(call, message).items():
                known.demand(name, options)
    return known


def corrections(call: ToolCall, result: Message) -> dict[str, list[str]]:
    """The argument that an error objects to, and what it would accept."""
    if not _is_error(result):
        return {}
    # LangChain's own wording repeats every argument before it gives the cause.
    text = result.text.rpartition("with error:")[2]
    options = _SUGGESTION.findall(text) or listed(text)
    given = {
        name: value
        for name, value in (json_object(call.arguments) or {}).items()
        if isinstance(value, str) and value not in options
    }
    if not options or not given:
        return {}
    said = vocabulary(text)
    blamed = max(given, key=lambda name: (given[name] in text, vocabulary(name) <= said))
    return {blamed: options}


def _is_error(result: Message) -> bool:
    return bool(result.failed or _ERROR.match(result.text) or _DEMAND.search(result.text[:200]))
