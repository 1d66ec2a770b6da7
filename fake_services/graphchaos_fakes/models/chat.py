"""OpenAI's chat completions format."""

from __future__ import annotations

from collections.abc import Iterator

from graphchaos_fakes.base import Usage
from graphchaos_fakes.models import flaws
from graphchaos_fakes.models.conversation import (
    Conversation,
    Json,
    Message,
    ModelAnswer,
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
    role_of,
    text_at,
)
from graphchaos_fakes.models.wire import Frame, WireFormat, fragments


class ChatCompletions(WireFormat):
    path_suffix = "/chat/completions"
    id_prefix = "chatcmpl-"
    call_id_prefix = "call_"
    is_openai = True

    def parse(self, body: Json) -> Conversation:
        messages = objects(body, "messages", required=True)
        roles = [required_text(message, "role") for message in messages]
        functions = [dig_object(tool, "function") for tool in objects(body, "tools")]
        declared = [
            Tool(required_text(function, "name"), dig_object(function, "parameters"))
            for function in functions
            if function
        ]
        choice = body.get("tool_choice")
        named = dig_text(choice, "function", "name")
        tools = callable_tools(declared, choice, named)
        return Conversation(
            model=required_text(body, "model"),
            stream=body.get("stream") is True,
            assistant_turns=roles.count("assistant"),
            messages=tuple(map(_message, messages)),
            input_tokens=count_tokens(messages, body.get("tools")),
            tools=tools,
            # Mistral says `any`.
            must_call=bool(tools) and (bool(named) or choice in ("required", "any")),
            tool_is_named=bool(named),
            wants_json=dig(body, "response_format", "type") in ("json_schema", "json_object"),
            flaws=tuple(flaws.in_chat(messages, is_openai=self.is_openai)),
            body=body,
            schema=dig_object(body, "response_format", "json_schema", "schema"),
            parallel_calls=body.get("parallel_tool_calls") is not False,
        )

    def whole(self, asked: Conversation, answer: ModelAnswer, created: int) -> Json:
        message: Json = {"role": "assistant", "content": answer.text, "refusal": None}
        if answer.calls:
            message["tool_calls"] = [_tool_call(call, call.arguments) for call in answer.calls]
        choice = {"index": 0, "message": message, "finish_reason": _finish_reason(answer)}
        envelope = _envelope("chat.completion", asked, answer, created)
        return envelope | {"choices": [choice], "usage": _usage(answer)}

    def frames(self, asked: Conversation, answer: ModelAnswer, created: int) -> Iterator[Frame]:
        envelope = _envelope("chat.completion.chunk", asked, answer, created)

        def chunk(delta: Json, finish: str | None = None, *, is_fragment: bool = False) -> Frame:
            choice = {"index": 0, "delta": delta, "finish_reason": finish}
            return Frame(envelope | {"choices": [choice]}, is_fragment=is_fragment)

        yield chunk({"role": "assistant", "content": None if answer.text is None else ""})
        if answer.text is not None:
            for piece in fragments(answer.text):
                yield chunk({"content": piece}, is_fragment=True)
        for index, call in enumerate(answer.calls):
            yield chunk({"tool_calls": [{"index": index, **_tool_call(call, "")}]})
            for piece in fragments(call.arguments):
                delta = {"index": index, "function": {"arguments": piece}}
                yield chunk({"tool_calls": [delta]}, is_fragment=True)
        yield chunk({}, _finish_reason(answer))
        if dig(asked.body, "stream_options", "include_usage"):
            yield Frame(envelope | {"choices": [], "usage": _usage(answer)})
        yield Frame("[DONE]")

    def error_frame(self, position: int) -> Frame:
        message = "The server had an error while processing your request."
        return Frame(
            {"error": {"message": message, "type": "server_error", "param": None, "code": None}}
        )

    def read(self, payloads: list[Json], model: str) -> ModelAnswer:
        text, usage = "", None
        calls: dict[int, ToolCall] = {}
        for payload in payloads:
            choice = dig_object(payload, "choices", 0)
            part = dig_object(choice, "message") or dig_object(choice, "delta")
            text += dig_text(part, "content")
            for position, piece in enumerate(dig_objects(part, "tool_calls")):
                index = dig_count(piece, "index") if "index" in piece else position
                so_far = calls.get(index, ToolCall("", "", ""))
                calls[index] = ToolCall(
                    so_far.id or dig_text(piece, "id"),
                    so_far.name or dig_text(piece, "function", "name"),
                    so_far.arguments + dig_text(piece, "function", "arguments"),
                )
            if counts := dig_object(payload, "usage"):
                usage = Usage(
                    model,
                    dig_count(counts, "prompt_tokens"),
                    dig_count(counts, "completion_tokens"),
                )
        return ModelAnswer(dig_text(payloads, 0, "id"), text or None, tuple(calls.values()), usage)


class CompatibleChat(ChatCompletions):
    """As another provider serves it, without the rules that are OpenAI's own."""

    is_openai = False


def _message(message: Json) -> Message:
    calls = tuple(
        ToolCall(
            dig_text(call, "id"),
            dig_text(call, "function", "name"),
            dig_text(call, "function", "arguments"),
        )
        for call in dig_objects(message, "tool_calls")
    )
    name, call_id = dig_text(message, "name"), dig_text(message, "tool_call_id")
    return Message(role_of(message), text_at(message, "content"), calls, name, call_id)


def _envelope(kind: str, asked: Conversation, answer: ModelAnswer, created: int) -> Json:
    return {"id": answer.id, "object": kind, "created": created, "model": asked.model}


def _tool_call(call: ToolCall, arguments: str) -> Json:
    function = {"name": call.name, "arguments": arguments}
    return {"id": call.id, "type": "function", "function": function}


def _finish_reason(answer: ModelAnswer) -> str:
    return "tool_calls" if answer.calls else "stop"


def _usage(answer: ModelAnswer) -> Json | None:
    if answer.usage is None:
        return None
    return {
        "prompt_tokens": answer.usage.input_tokens,
        "completion_tokens": answer.usage.output_tokens,
        "total_tokens": answer.usage.input_tokens + answer.usage.output_tokens,
    }
