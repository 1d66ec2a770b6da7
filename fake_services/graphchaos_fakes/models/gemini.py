"""Gemini's generateContent format."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from graphchaos_fakes.base import Request, Usage
from graphchaos_fakes.bodies import json_object, query_params
from graphchaos_fakes.models import flaws
from graphchaos_fakes.models.conversation import (
    Conversation,
    Json,
    Message,
    ModelAnswer,
    Tool,
    ToolCall,
    count_tokens,
    dig,
    dig_count,
    dig_object,
    dig_objects,
    dig_text,
    objects,
    required_text,
)
from graphchaos_fakes.models.wire import Frame, WireFormat, fragments

_STREAMING = ":streamGenerateContent"
# What is under these keys is the user's, so its names are not the API's to spell.
_VERBATIM = ("args", "response", "default", "parametersJsonSchema", "responseJsonSchema")


class GenerateContent(WireFormat):
    path_suffix = ":generateContent"
    id_prefix = call_id_prefix = ""

    def serves(self, request: Request) -> bool:
        is_event_stream = query_params(request).get("alt") == "sse"
        return super().serves(request) or (request.path.endswith(_STREAMING) and is_event_stream)

    def implied(self, request: Request) -> Json:
        return {"stream": request.path.endswith(_STREAMING)}

    def parse(self, body: Json) -> Conversation:
        body = _in_camel_case(body)
        contents = objects(body, "contents", required=True)
        calling = dig_object(body, "toolConfig", "functionCallingConfig")
        mode, allowed = dig_text(calling, "mode").upper(), calling.get("allowedFunctionNames")
        tools = tuple(
            Tool(required_text(function, "name"), _schema(function, "parameters", "parameters"))
            for tool in objects(body, "tools")
            for function in objects(tool, "functionDeclarations")
            if mode != "NONE" and (not isinstance(allowed, list) or function.get("name") in allowed)
        )
        config = dig_object(body, "generationConfig")
        messages = list(_messages(contents))
        return Conversation(
            model=required_text(body, "model"),
            stream=body.get("stream") is True,
            assistant_turns=sum(content.get("role") == "model" for content in contents),
            messages=(Message("system", _text(body.get("systemInstruction"))), *messages),
            input_tokens=count_tokens(contents, body.get("systemInstruction"), body.get("tools")),
            tools=tools,
            must_call=bool(tools) and mode == "ANY",
            tool_is_named=mode == "ANY" and bool(allowed) and len(tools) == 1,
            wants_json=config.get("responseMimeType") == "application/json",
            flaws=tuple(flaws.in_gemini(contents, messages)),
            body=body,
            schema=_schema(config, "response", "responseSchema"),
        )

    def whole(self, asked: Conversation, answer: ModelAnswer, created: int) -> Json:
        text = [] if answer.text is None else [{"text": answer.text}]
        return _last_chunk(asked, answer, text + _call_parts(answer))

    def frames(self, asked: Conversation, answer: ModelAnswer, created: int) -> Iterator[Frame]:
        if answer.text is not None:
            for piece in fragments(answer.text):
                yield Frame(_chunk(asked, answer, [{"text": piece}]), is_fragment=True)
        if answer.calls:
            yield Frame(_chunk(asked, answer, _call_parts(answer)), is_fragment=True)
        yield Frame(_last_chunk(asked, answer, []))

    def error_frame(self, position: int) -> Frame:
        message = "The model is overloaded. Please try again later."
        return Frame({"error": {"code": 503, "message": message, "status": "UNAVAILABLE"}})

    def read(self, payloads: list[Json], model: str) -> ModelAnswer:
        contents = [dig_object(payload, "candidates", 0, "content") for payload in payloads]
        calls = tuple(call for content in contents for call in _calls(content))
        usage = None
        if counts := dig_object(payloads, -1, "usageMetadata"):
            written = sum(
                dig_count(counts, f"{kind}TokenCount") for kind in ("candidates", "thoughts")
            )
            usage = Usage(model, dig_count(counts, "promptTokenCount"), written)
        text = "".join(map(_text, contents))
        return ModelAnswer(dig_text(payloads, 0, "responseId"), text or None, calls, usage)


def counted(body: Json) -> tuple[Json, Usage | None]:
    """The reply to countTokens, which costs nothing."""
    whole = dig_object(_in_camel_case(body), "generateContentRequest") or body
    asked = GenerateContent().parse(whole | {"model": body.get("model")})
    return {"totalTokens": asked.input_tokens}, None


def _in_camel_case(data: Any, *, are_names: bool = False) -> Any:
    """The API takes either spelling of its keys, and its SDK sends a mixture."""
    if isinstance(data, list):
        return [_in_camel_case(item) for item in data]
    if not isinstance(data, dict):
        return data
    if are_names:
        return {name: _in_camel_case(inner) for name, inner in data.items()}
    spelt = {re.sub(r"_([a-z])", lambda m: m[1].upper(), key): data[key] for key in data}
    return {
        key: inner if key in _VERBATIM else _in_camel_case(inner, are_names=key == "properties")
        for key, inner in spelt.items()
    }


def _schema(holder: Json, subject: str, own_dialect: str) -> Json:
    return dig_object(holder, f"{subject}JsonSchema") or _as_json_schema(holder.get(own_dialect))


def _as_json_schema(data: Any) -> Json:
    schema = dict(dig_object(data))
    if kind := dig_text(schema, "type"):
        schema["type"] = kind.lower()
    if properties := dig_object(schema, "properties"):
        schema["properties"] = {name: _as_json_schema(each) for name, each in properties.items()}
    if "items" in schema:
        schema["items"] = _as_json_schema(schema["items"])
    if "anyOf" in schema:
        schema["anyOf"] = [_as_json_schema(each) for each in dig_objects(schema, "anyOf")]
    return schema


def _text(content: Any) -> str:
    parts = dig_objects(content, "parts")
    return "".join(dig_text(part, "text") for part in parts if not part.get("thought"))


def _calls(content: Json) -> Iterator[ToolCall]:
    for part in dig_objects(content, "parts"):
        if call := dig_object(part, "functionCall"):
            arguments = json.dumps(dig_object(call, "args"))
            yield ToolCall(dig_text(call, "id"), dig_text(call, "name"), arguments)


def _messages(contents: list[Json]) -> Iterator[Message]:
    """Calls need no ids here, so each is given one, and a result answers the first of its name."""
    waiting: list[ToolCall] = []
    for index, content in enumerate(contents):
        for part in dig_objects(content, "parts"):
            if result := dig_object(part, "functionResponse"):
                named = [call for call in waiting if call.name == result.get("name")]
                call = next((c for c in named if c.id == result.get("id")), dig(named, 0))
                waiting = [each for each in waiting if each is not call]
                yield _result(dig_object(result, "response"), call.id if call else "")
        calls = tuple(
            replace(call, id=call.id or f"{call.name}-{index}-{position}")
            for position, call in enumerate(_calls(content))
        )
        if (text := _text(content)) or calls:
            waiting = list(calls)
            yield Message("assistant" if content.get("role") == "model" else "user", text, calls)


def _result(response: Json, call_id: str) -> Message:
    is_wrapped = len(response) == 1 and response.keys() <= {"output", "result", "error"}
    value = next(iter(response.values())) if is_wrapped else response
    text = value if isinstance(value, str) else json.dumps(value)
    return Message("tool", text, call_id=call_id, failed=bool(response.get("error")))


def _call_parts(answer: ModelAnswer) -> list[Json]:
    """Arguments travel as an object, so Gemini withholds the calls if any does not parse."""
    arguments = [json_object(call.arguments) for call in answer.calls]
    return [
        {"functionCall": {"id": call.id, "name": call.name, "args": args}}
        for call, args in zip(answer.calls, arguments, strict=True)
        if None not in arguments
    ]


def _chunk(asked: Conversation, answer: ModelAnswer, parts: list[Json]) -> Json:
    candidate = {"content": {"role": "model", "parts": parts or [{"text": ""}]}, "index": 0}
    return {"candidates": [candidate], "modelVersion": asked.model, "responseId": answer.id}


def _last_chunk(asked: Conversation, answer: ModelAnswer, parts: list[Json]) -> Json:
    chunk, usage = _chunk(asked, answer, parts), answer.usage or Usage(asked.model, 0, 0)
    is_malformed = answer.calls and not _call_parts(answer)
    chunk["candidates"][0]["finishReason"] = "MALFORMED_FUNCTION_CALL" if is_malformed else "STOP"
    if answer.text and any("googleSearch" in tool for tool in dig_objects(asked.body, "tools")):
        chunk["candidates"][0]["groundingMetadata"] = _grounding(answer.text)
    chunk["usageMetadata"] = {
        "promptTokenCount": usage.input_tokens,
        "candidatesTokenCount": usage.output_tokens,
        "totalTokenCount": usage.input_tokens + usage.output_tokens,
    }
    return chunk


def _grounding(text: str) -> Json:
    """One source, which supports the whole text."""
    source = {"uri": "https://example.com/source", "title": "example.com"}
    segment = {"startIndex": 0, "endIndex": len(text.encode()), "text": text}
    return {
        "webSearchQueries": [text[:40]],
        "groundingChunks": [{"web": source}],
        "groundingSupports": [{"segment": segment, "groundingChunkIndices": [0]}],
    }
