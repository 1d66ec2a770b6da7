"""Bedrock's Converse format. Its stream is in AWS's binary event framing."""

from __future__ import annotations

import json
import re
import struct
import zlib
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from graphchaos_fakes.base import Request, Usage
from graphchaos_fakes.bodies import json_object
from graphchaos_fakes.models.conversation import (
    Conversation,
    Flaw,
    Json,
    Message,
    ModelAnswer,
    Tool,
    ToolCall,
    callable_tools,
    count_tokens,
    dig_count,
    dig_object,
    dig_objects,
    dig_text,
    objects,
    required_text,
    text_at,
)
from graphchaos_fakes.models.wire import Frame, WireFormat, fragments

_PATH = re.compile(r"/model/(.+)/converse(-stream)?$")
_PRELUDE = 12  # Two lengths and their checksum.
_TEXT_HEADER = 7


class Converse(WireFormat):
    id_prefix, call_id_prefix = "", "tooluse_"
    arguments_are_text = False
    stream_type = "application/vnd.amazon.eventstream"

    def serves(self, request: Request) -> bool:
        return bool(_PATH.search(request.path))

    def implied(self, request: Request) -> Json:
        [(model, streams)] = _PATH.findall(request.path)
        return {"model": unquote(model), "stream": bool(streams)}

    def parse(self, body: Json) -> Conversation:
        given = objects(body, "messages", required=True)
        messages = list(_messages(given))
        specs = [dig_object(tool, "toolSpec") for tool in dig_objects(body, "toolConfig", "tools")]
        declared = [
            Tool(required_text(spec, "name"), dig_object(spec, "inputSchema", "json"))
            for spec in filter(None, specs)
        ]
        choice = dig_object(body, "toolConfig", "toolChoice")
        named = dig_text(choice, "tool", "name")
        form = dig_text(body, "outputConfig", "textFormat", "structure", "jsonSchema", "schema")
        return Conversation(
            model=body["model"],
            stream=body["stream"],
            assistant_turns=sum(message.get("role") == "assistant" for message in given),
            messages=(Message("system", text_at(body, "system")), *messages),
            input_tokens=count_tokens(given, body.get("system"), body.get("toolConfig")),
            tools=callable_tools(declared, choice, named),
            must_call=bool(declared and choice.keys() & {"any", "tool"}),
            tool_is_named=bool(named),
            wants_json=bool(form),
            flaws=tuple(_flaws(messages)),
            body=body,
            schema=json_object(form) or {},
        )

    def whole(self, asked: Conversation, answer: ModelAnswer, created: int) -> Json:
        blocks: list[Json] = [{"text": answer.text}] if answer.text else []
        blocks += (
            {"toolUse": _use(call) | {"input": json_object(call.arguments) or {}}}
            for call in answer.calls
        )
        message = {"role": "assistant", "content": blocks}
        return {"output": {"message": message}, **_stop(answer), **_metadata(asked, answer)}

    def frames(self, asked: Conversation, answer: ModelAnswer, created: int) -> Iterator[Frame]:
        yield Frame({"role": "assistant"}, "messageStart")
        blocks = [*([None] if answer.text else []), *answer.calls]
        for index, call in enumerate(blocks):
            at = {"contentBlockIndex": index}
            if call:
                yield Frame(at | {"start": {"toolUse": _use(call)}}, "contentBlockStart")
            for piece in fragments(call.arguments if call else answer.text or ""):
                delta = {"toolUse": {"input": piece}} if call else {"text": piece}
                yield Frame(at | {"delta": delta}, "contentBlockDelta", is_fragment=True)
            yield Frame(at, "contentBlockStop")
        yield Frame(_stop(answer), "messageStop")
        yield Frame(_metadata(asked, answer), "metadata")

    def error_frame(self, position: int) -> Frame:
        return Frame({"message": "The model stream failed."}, "modelStreamErrorException")

    def encode(self, frames: Iterable[Frame]) -> bytes:
        return b"".join(map(_framed, frames))

    def decode(self, stream: bytes) -> list[Json]:
        found, at = [], 0
        while len(stream) - at > _PRELUDE:
            length, headers = struct.unpack_from(">II", stream, at)
            found.append(json_object(stream[at + _PRELUDE + headers : at + length - 4]) or {})
            at += max(length, _PRELUDE)
        return found

    def read(self, payloads: list[Json], model: str) -> ModelAnswer:
        message = dig_object(payloads, 0, "output", "message")
        text, calls = text_at(message, "content"), list(_calls(message))
        for payload in payloads:
            text += dig_text(payload, "delta", "text")
            if use := dig_object(payload, "start", "toolUse"):
                calls.append(ToolCall(dig_text(use, "toolUseId"), dig_text(use, "name"), ""))
            if calls and (piece := dig_text(payload, "delta", "toolUse", "input")):
                calls[-1] = ToolCall(calls[-1].id, calls[-1].name, calls[-1].arguments + piece)
        counts = [dig_count(payloads, -1, "usage", f"{kind}Tokens") for kind in ("input", "output")]
        usage = Usage(model, *counts) if any(counts) else None
        return ModelAnswer("", text or None, tuple(calls), usage)


def _calls(message: Json) -> Iterator[ToolCall]:
    for block in dig_objects(message, "content"):
        if use := dig_object(block, "toolUse"):
            arguments = json.dumps(dig_object(use, "input"))
            yield ToolCall(dig_text(use, "toolUseId"), dig_text(use, "name"), arguments)


def _messages(messages: list[Json]) -> Iterator[Message]:
    for message in messages:
        for block in dig_objects(message, "content"):
            if result := dig_object(block, "toolResult"):
                data = dig_object(result, "content", 0, "json")
                text = json.dumps(data) if data else text_at(result, "content")
                failed = result.get("status") == "error"
                yield Message("tool", text, call_id=dig_text(result, "toolUseId"), failed=failed)
        text, calls = text_at(message, "content"), tuple(_calls(message))
        if text or calls:
            yield Message(required_text(message, "role"), text, calls)


def _flaws(messages: list[Message]) -> Iterator[Flaw]:
    asked = [call.id for message in messages for call in message.calls]
    answered = [message.call_id for message in messages if message.role == "tool"]
    if missing := [id for id in asked if id not in answered]:
        why = f"Expected toolResult blocks for the following Ids: {', '.join(missing)}"
        yield Flaw("no_result", why, None, missing)
    if not set(answered) <= set(asked):
        yield Flaw("stray_result", "A toolResult block has no toolUse block in the previous turn.")


def _use(call: ToolCall) -> Json:
    return {"toolUseId": call.id, "name": call.name}


def _stop(answer: ModelAnswer) -> Json:
    return {"stopReason": "tool_use" if answer.calls else "end_turn"}


def _metadata(asked: Conversation, answer: ModelAnswer) -> Json:
    usage = answer.usage or Usage(asked.model, 0, 0)
    counts = {"inputTokens": usage.input_tokens, "outputTokens": usage.output_tokens}
    return {"usage": counts | {"totalTokens": sum(counts.values())}, "metrics": {"latencyMs": 1}}


def _framed(frame: Frame) -> bytes:
    kind = "exception" if str(frame.event).endswith("Exception") else "event"
    named = {
        f":{kind}-type": frame.event,
        ":content-type": "application/json",
        ":message-type": kind,
    }
    headers = b"".join(
        struct.pack(f">B{len(name)}sBH", len(name), name.encode(), _TEXT_HEADER, len(str(value)))
        + str(value).encode()
        for name, value in named.items()
    )
    payload = json.dumps(frame.data).encode()
    lengths = struct.pack(">II", _PRELUDE + len(headers) + len(payload) + 4, len(headers))
    message = _with_checksum(lengths) + headers + payload
    return _with_checksum(message)


def _with_checksum(data: bytes) -> bytes:
    return data + struct.pack(">I", zlib.crc32(data))
