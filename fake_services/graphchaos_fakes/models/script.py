"""Choosing what a model says."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from graphchaos_fakes.base import Request, Setup
from graphchaos_fakes.bodies import body_holds
from graphchaos_fakes.content import prose
from graphchaos_fakes.models.conversation import (
    Conversation,
    Speech,
    Tool,
    dig,
    dig_object,
    dig_text,
)
from graphchaos_fakes.models.improvising import improvised
from graphchaos_fakes.models.wire import model_in_path

if TYPE_CHECKING:
    from graphchaos_fakes.settings import ScriptedReply

_PLACEHOLDERS = {"integer": 1, "number": 1, "boolean": True, "array": [], "object": {}}


class NoReply(Exception):
    """The script has nothing that a real model could have said. The message says what to add."""


def replies_for(script: Sequence[ScriptedReply], request: Request) -> list[ScriptedReply]:
    """Those of the first `when` that the request holds, else those without one."""
    conditions = dict.fromkeys(reply.when for reply in script if reply.when is not None)
    model = model_in_path(request)
    when = next((text for text in conditions if body_holds(request, text) or text in model), None)
    return [reply for reply in script if reply.when == when]


def speech(setup: Setup, replies: Sequence[ScriptedReply], asked: Conversation) -> Speech:
    if setup.improvise is None:
        return _scripted(replies, asked) if setup.script else _filler(setup.seed, asked)
    if not _is_used_up(replies, asked):
        with suppress(NoReply):
            return _scripted(replies, asked)
    tools = tuple(tool for tool in asked.tools if tool.name not in setup.avoids)
    offered = replace(asked, knows=setup.knows, says=tuple(setup.says), tools=tools)
    return improvised(offered, setup.seed, setup.improvise)


def _is_used_up(replies: Sequence[ScriptedReply], asked: Conversation) -> bool:
    """The last reply for a `when` goes on answering, unless that would repeat its calls."""
    if not replies or asked.assistant_turns < len(replies):
        return not replies
    called = {call.name for message in asked.messages for call in message.calls}
    return replies[-1].when is None or any(c.name in called for c in replies[-1].tool_calls)


def _scripted(replies: Sequence[ScriptedReply], asked: Conversation) -> Speech:
    if not replies:
        raise NoReply(f"no reply in `script` matches this request; add {_reply_to_add(asked)}")
    reply = replies[min(asked.assistant_turns, len(replies) - 1)]
    if reply.has_json:
        return _structured(reply, asked)
    text_fits = not asked.must_call and (not asked.wants_json or _is_json(reply.say or ""))
    if not reply.tool_calls and not text_fits:
        raise NoReply(f"{_demand(asked)}, but `script` gives text; add {_reply_to_add(asked)}")
    return Speech(reply.say, tuple((call.name, call.args) for call in reply.tool_calls))


def _filler(seed: int, asked: Conversation) -> Speech:
    if asked.must_call or asked.wants_json:
        raise NoReply(
            f"{_demand(asked)}; add `improvise: true`, or a `script` with {_reply_to_add(asked)}"
        )
    return Speech(prose(seed, asked.prompt))


def another_call(
    script: Sequence[ScriptedReply], request: Request, asked: Conversation
) -> Speech | None:
    """What a model that never stops would say. None where the client leaves it no choice."""
    if not asked.tools or asked.tool_is_named:
        return None
    offered = {tool.name for tool in asked.tools}
    for replies in (replies_for(script, request), script):
        calls = [call for reply in replies for call in reply.tool_calls if call.name in offered]
        if calls:
            return Speech(calls=((calls[-1].name, calls[-1].args),))
    return Speech(calls=((asked.tools[0].name, _placeholder_arguments(asked.tools[0])),))


def _structured(reply: ScriptedReply, asked: Conversation) -> Speech:
    named = [tool for tool in asked.tools if tool.name == reply.when]
    if not asked.must_call and (asked.wants_json or not named):
        return Speech(json.dumps(reply.json_body))
    if not isinstance(reply.json_body, dict):
        raise NoReply(f"{_demand(asked)}, so `json` in `script` must be a mapping")
    # LangChain lists the schema's tool after the agent's own, so the last one wins a tie.
    tool = max(reversed(named or asked.tools), key=lambda tool: _fit(tool, set(reply.json_body)))
    return Speech(calls=((tool.name, reply.json_body),))


def _fit(tool: Tool, keys: set[str]) -> tuple[int, int]:
    known = set(dig_object(tool.schema, "properties"))
    return -len(keys - known), -len(set(_required(tool)) - keys)


def _required(tool: Tool) -> list[str]:
    names = tool.schema.get("required")
    return [name for name in names if isinstance(name, str)] if isinstance(names, list) else []


def _placeholder_arguments(tool: Tool) -> dict[str, Any]:
    schemas = {name: dig(tool.schema, "properties", name) for name in _required(tool)}
    return {
        name: dig(schema, "enum", 0) or _PLACEHOLDERS.get(dig_text(schema, "type"), "again")
        for name, schema in schemas.items()
    }


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


def _demand(asked: Conversation) -> str:
    if asked.must_call:
        return f"the request forces a call to {' or '.join(tool.name for tool in asked.tools)}"
    return "the request demands structured output"


def _reply_to_add(asked: Conversation) -> str:
    if asked.must_call:
        return f"{{when: {json.dumps(asked.tools[-1].name)}, json: {{...}}}}"
    if asked.wants_json:
        name = dig_text(asked.body, "response_format", "json_schema", "name") or dig_text(
            asked.body, "text", "format", "name"
        )
        return f"{{when: {json.dumps(name)}, json: {{...}}}}" if name else "{json: {...}}"
    return f"{{when: {json.dumps(asked.model)}, say: ...}}, or a reply without `when`"
