"""Anthropic's messages format."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from graphchaos_fakes.base import Usage
from graphchaos_fakes.bodies import json_object
from graphchaos_fakes.models import flaws
from graphchaos_fakes.models.conversation import (
    Conversation,
    Json,
    Message,
    ModelAnswer,
    Refusal,
    Tool,
    ToolCall,
    callable_tools,
    count_tokens,
    dig,
    dig_count,
    dig_object,
    dig_objects,
    dig_text,
    objects,
    required_text,
    text_at,
)
from graphchaos_fakes.models.wire import Frame, WireFormat, fragments

_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_RUN_BY_ANTHROPIC = re.compile("web_search|web_fetch|code_execution|tool_search")
_MOVED = re.compile(r"(?:^|\n)\{(\w+: .*)\}$")
_NEXT_MOVED = re.compile(r", (?=[a-zA-Z]+: )")


class Messages(WireFormat):
    path_suffix = "/v1/messages"
    id_prefix = "msg_"
    call_id_prefix = "toolu_"
    arguments_are_text = False

    def parse(self, body: Json) -> Conversation:
        messages = objects(body, "messages", required=True)
        roles = [required_text(message, "role") for message in messages]
        most = body.get("max_tokens")
        if not isinstance(most, int) or most < 0:
            raise Refusal("max_tokens: Field required")
        declared = [
            Tool(tool["name"], _restored(dig_object(tool, "input_schema")))
            for tool in objects(body, "tools")
            if dig_text(tool, "name") and not _RUN_BY_ANTHROPIC.match(dig_text(tool, "type"))
        ]
        choice = dig(body, "tool_choice", "type")
        named = dig_text(body, "tool_choice", "name")
        tools = callable_tools(declared, choice, named)
        form = dig(body, "output_config", "format") or body.get("output_format")
        thinks = dig(body, "thinking", "type") == "enabled"
        if most == 0 and (body.get("stream") or thinks or form or choice in ("any", "tool")):
            raise Refusal("max_tokens: 0 cannot be combined with a setting that asks for output.")
        return Conversation(
            model=required_text(body, "model"),
            stream=body.get("stream") is True,
            assistant_turns=roles.count("assistant"),
            messages=(Message("system", text_at(body, "system")), *_messages(messages)),
            input_tokens=count_tokens(messages, body.get("system"), body.get("tools")),
            tools=tools,
            must_call=bool(tools) and choice in ("any", "tool"),
            tool_is_named=bool(named),
            wants_json=bool(form),
            flaws=tuple(flaws.in_messages(messages)),
            body=body,
            schema=_restored(dig_object(form, "schema")),
            parallel_calls=not dig(body, "tool_choice", "disable_parallel_tool_use"),
            wants_nothing=most == 0,
        )

    def whole(self, asked: Conversation, answer: ModelAnswer, created: int) -> Json:
        blocks: list[Json] = [{"type": "text", "text": answer.text}] if answer.text else []
        blocks += [_tool_use(call, json_object(call.arguments) or {}) for call in answer.calls]
        usage = answer.usage or Usage(asked.model, 0, 0)
        stop = "tool_use" if answer.calls else "max_tokens" if asked.wants_nothing else "end_turn"
        return {
            "id": answer.id,
            "type": "message",
            "role": "assistant",
            "model": asked.model,
            "content": blocks,
            "stop_reason": stop,
            "stop_sequence": None,
            "usage": {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens},
        }

    def frames(self, asked: Conversation, answer: ModelAnswer, created: int) -> Iterator[Frame]:
        message = self.whole(asked, answer, created)
        usage = message["usage"]
        begun = {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 0}}
        yield _event("message_start", {"message": message | begun})
        blocks = [(_tool_use(call, {}), call.arguments) for call in answer.calls]
        if answer.text:  # An empty block would be refused when it came back.
            blocks.insert(0, ({"type": "text", "text": ""}, answer.text))
        for index, (block, content) in enumerate(blocks):
            yield _event("content_block_start", {"index": index, "content_block": block})
            for piece in fragments(content):
                if block["type"] == "text":
                    delta = {"type": "text_delta", "text": piece}
                else:
                    delta = {"type": "input_json_delta", "partial_json": piece}
                yield _event("content_block_delta", {"index": index, "delta": delta})
            yield _event("content_block_stop", {"index": index})
        ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
        yield _event("message_delta", {"delta": ending, "usage": usage})
        yield _event("message_stop", {})

    def error_frame(self, position: int) -> Frame:
        return _event("error", {"error": {"type": "overloaded_error", "message": "Overloaded"}})

    def read(self, payloads: list[Json], model: str) -> ModelAnswer:
        message = dig_object(payloads, 0, "message") or dig_object(payloads, 0)
        blocks = dict(enumerate(dig_objects(message, "content")))
        streamed: dict[int, str] = {}
        counts = dig_object(message, "usage")
        for payload in payloads:
            index = dig_count(payload, "index")
            if block := dig_object(payload, "content_block"):
                blocks[index] = block
            piece = dig_text(payload, "delta", "text") or dig_text(payload, "delta", "partial_json")
            streamed[index] = streamed.get(index, "") + piece
            counts = counts | {name: n for name, n in dig_object(payload, "usage").items() if n}
        text, calls = "", []
        for index, block in blocks.items():
            if block.get("type") == "text":
                text += dig_text(block, "text") + streamed.get(index, "")
            elif block.get("type") == "tool_use":
                arguments = streamed.get(index) or json.dumps(dig_object(block, "input"))
                calls.append(ToolCall(dig_text(block, "id"), dig_text(block, "name"), arguments))
        read_tokens = sum(dig_count(counts, name) for name in _INPUT_COUNTS)
        usage = Usage(model, read_tokens, dig_count(counts, "output_tokens")) if counts else None
        return ModelAnswer(dig_text(message, "id"), text or None, tuple(calls), usage)


def _restored(schema: Any) -> Any:
    """For strict output the SDK moves the keywords that the API lacks into the description."""
    if isinstance(schema, list):
        return [_restored(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    restored = {key: _restored(each) for key, each in schema.items()}
    moved = _MOVED.search(dig_text(schema, "description"))
    for entry in _NEXT_MOVED.split(moved[1]) if moved else ():
        keyword, _, value = entry.partition(": ")
        restored[keyword] = value
        with suppress(ValueError, SyntaxError):
            restored[keyword] = value if keyword == "pattern" else ast.literal_eval(value)
    return restored


def _messages(messages: list[Json]) -> Iterator[Message]:
    for message in messages:
        calls = []
        for block in dig_objects(message, "content"):
            if block.get("type") == "tool_use":
                arguments = json.dumps(dig_object(block, "input"))
                calls.append(ToolCall(dig_text(block, "id"), dig_text(block, "name"), arguments))
            elif block.get("type") == "tool_result":
                call_id, failed = dig_text(block, "tool_use_id"), bool(block.get("is_error"))
                yield Message("tool", text_at(block, "content"), call_id=call_id, failed=failed)
        if (text := text_at(message, "content")) or calls:
            yield Message(message["role"], text, tuple(calls))


def _tool_use(call: ToolCall, arguments: Json) -> Json:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments}


def _event(name: str, fields: Json) -> Frame:
    return Frame({"type": name, **fields}, name, is_fragment=name == "content_block_delta")


def counted(body: Json) -> tuple[Json, Usage | None]:
    """The reply to count_tokens, which costs nothing."""
    return {"input_tokens": Messages().parse(body | {"max_tokens": 1}).input_tokens}, None
