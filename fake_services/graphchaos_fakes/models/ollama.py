"""Ollama's chat format. Its stream is one JSON object to a line."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from graphchaos_fakes.base import Usage
from graphchaos_fakes.bodies import json_object
from graphchaos_fakes.models.conversation import (
    Conversation,
    Json,
    Message,
    ModelAnswer,
    Tool,
    ToolCall,
    count_tokens,
    dig_count,
    dig_object,
    dig_objects,
    dig_text,
    objects,
    required_text,
)
from graphchaos_fakes.models.wire import Frame, WireFormat, fragments


class OllamaChat(WireFormat):
    path_suffix = "/api/chat"
    id_prefix = call_id_prefix = ""
    stream_type = "application/x-ndjson"

    def parse(self, body: Json) -> Conversation:
        messages = objects(body, "messages", required=True)
        functions = [dig_object(tool, "function") for tool in objects(body, "tools")]
        return Conversation(
            model=required_text(body, "model"),
            stream=body.get("stream") is not False,
            assistant_turns=sum(message.get("role") == "assistant" for message in messages),
            messages=tuple(_messages(messages)),
            input_tokens=count_tokens(messages, body.get("tools")),
            tools=tuple(
                Tool(required_text(each, "name"), dig_object(each, "parameters"))
                for each in functions
            ),
            must_call=False,  # It has no way to force a call.
            tool_is_named=False,
            wants_json=bool(body.get("format")),
            flaws=(),  # It puts any history into the model's template.
            body=body,
            schema=dig_object(body, "format"),
        )

    def whole(self, asked: Conversation, answer: ModelAnswer, created: int) -> Json:
        return _chunk(asked, created, answer.text or "", answer.calls) | _ending(asked, answer)

    def frames(self, asked: Conversation, answer: ModelAnswer, created: int) -> Iterator[Frame]:
        for piece in fragments(answer.text) if answer.text else ():
            yield Frame(_chunk(asked, created, piece), is_fragment=True)
        if answer.calls:
            yield Frame(_chunk(asked, created, "", answer.calls), is_fragment=True)
        yield Frame(_chunk(asked, created, "") | _ending(asked, answer))

    def error_frame(self, position: int) -> Frame:
        return Frame({"error": "an error was encountered while running the model"})

    def encode(self, frames: Iterable[Frame]) -> bytes:
        return "".join(f"{json.dumps(frame.data)}\n" for frame in frames).encode()

    def decode(self, stream: bytes) -> list[Json]:
        return list(filter(None, map(json_object, stream.splitlines())))

    def read(self, payloads: list[Json], model: str) -> ModelAnswer:
        messages = [dig_object(payload, "message") for payload in payloads]
        text = "".join(dig_text(message, "content") for message in messages)
        calls = tuple(call for at, message in enumerate(messages) for call in _calls(message, at))
        counts = [dig_count(payloads, -1, key) for key in ("prompt_eval_count", "eval_count")]
        return ModelAnswer("", text or None, calls, Usage(model, *counts) if any(counts) else None)


def _calls(message: Json, place: int) -> Iterator[ToolCall]:
    for index, call in enumerate(dig_objects(message, "tool_calls")):
        arguments = json.dumps(dig_object(call, "function", "arguments"))
        yield ToolCall(f"{place}-{index}", dig_text(call, "function", "name"), arguments)


def _messages(messages: list[Json]) -> Iterator[Message]:
    """Calls have no ids here, so results answer them in order."""
    waiting: list[ToolCall] = []
    for place, message in enumerate(messages):
        role, text = required_text(message, "role"), dig_text(message, "content")
        if role == "tool":
            yield Message(role, text, call_id=waiting.pop(0).id if waiting else "")
        else:
            waiting = list(_calls(message, place))
            yield Message(role, text, tuple(waiting))


def _chunk(asked: Conversation, created: int, text: str, calls: Iterable[ToolCall] = ()) -> Json:
    message: Json = {"role": "assistant", "content": text}
    # Arguments travel as an object, so a call whose own do not parse is withheld.
    functions = ({"name": call.name, "arguments": json_object(call.arguments)} for call in calls)
    if whole := [{"function": each} for each in functions if each["arguments"] is not None]:
        message["tool_calls"] = whole
    at = f"{datetime.fromtimestamp(created, UTC):%Y-%m-%dT%H:%M:%SZ}"
    return {"model": asked.model, "created_at": at, "message": message, "done": False}


def _ending(asked: Conversation, answer: ModelAnswer) -> Json:
    usage = answer.usage or Usage(asked.model, 0, 0)
    counts = {"prompt_eval_count": usage.input_tokens, "eval_count": usage.output_tokens}
    return {"done": True, "done_reason": "stop", **counts}
