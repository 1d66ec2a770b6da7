"""OpenAI's Responses format."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from graphchaos_fakes.base import Request, Usage
from graphchaos_fakes.models import flaws
from graphchaos_fakes.models.conversation import (
    Conversation,
    Flaw,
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
    role_of,
    text_at,
)
from graphchaos_fakes.models.threads import Past, Threads, conversation_of, is_reference
from graphchaos_fakes.models.wire import Frame, WireFormat, fragments

_ASKING = "(asking)"  # Tells a request from an equal one that is sent later.
_FRAGMENT_EVENTS = ("output_text.delta", "function_call_arguments.delta")


class Responses(WireFormat):
    path_suffix = "/responses"
    id_prefix = "resp_"
    call_id_prefix = "call_"
    remembers = True

    def __init__(self) -> None:
        self._threads = Threads()

    def implied(self, request: Request) -> Json:
        return {_ASKING: (request.now, hash(request.body))}

    def manage(self, request: Request) -> Json | None:
        return self._threads.manage(request)

    def parse(self, body: Json) -> Conversation:
        before, own = self._threads.before(body, body[_ASKING]), self._input(body)
        items = [*before.items, *own]
        declared = [
            Tool(required_text(tool, "name"), dig_object(tool, "parameters"))
            for tool in objects(body, "tools")
            if tool.get("type") == "function"
        ]
        choice = body.get("tool_choice")
        named = dig_text(choice, "name") if dig(choice, "type") == "function" else ""
        tools = callable_tools(declared, choice, named)
        found = tuple(flaws.in_responses(items, is_whole=_is_whole(before, own)))
        if conversation_of(body):  # Results can be added to an upstream's where we do not look.
            found = tuple(Flaw(each.kind, str(each), each.param) for each in found)
        # A stored prompt names its own model, which only the provider knows.
        prompt_id = "" if body.get("model") else dig_text(body, "prompt", "id")
        own_tokens = count_tokens(own, body.get("instructions"), body.get("tools"))
        return Conversation(
            model=prompt_id or required_text(body, "model"),
            stream=body.get("stream") is True,
            assistant_turns=_assistant_turns(items),
            messages=(Message("system", dig_text(body, "instructions")), *_messages(items)),
            input_tokens=before.tokens + own_tokens,
            tools=tools,
            must_call=bool(tools) and (bool(named) or choice == "required"),
            tool_is_named=bool(named),
            wants_json=dig(body, "text", "format", "type") in ("json_schema", "json_object"),
            flaws=found,
            body=body,
            schema=dig_object(body, "text", "format", "schema"),
            parallel_calls=body.get("parallel_tool_calls") is not False,
        )

    def _input(self, body: Json) -> list[Json]:
        if isinstance(body.get("input"), str):
            return [{"role": "user", "content": body["input"]}]
        is_stored = any(map(body.get, ("previous_response_id", "conversation", "prompt")))
        return self._threads.resolved(objects(body, "input", required=not is_stored))

    def require_known(self, asked: Conversation) -> None:
        previous_id = dig_text(asked.body, "previous_response_id")
        if previous_id and not self._threads.has_response(previous_id):
            why = f"Previous response with id '{previous_id}' not found."
            raise Refusal(why, "previous_response_id")

    def remember(self, asked: Conversation, answer: ModelAnswer) -> None:
        body, output = asked.body, _output(answer)
        before, own = self._threads.before(body, body[_ASKING]), self._input(body)
        tokens = asked.input_tokens + (answer.usage.output_tokens if answer.usage else 0)
        thread = Past((*before.items, *own, *output), tokens, _is_whole(before, own))
        self._threads.keep(answer.id, thread, output)
        if name := conversation_of(body):
            self._threads.add(name, body[_ASKING], [*own, *output])

    def forget(self, asked: Conversation) -> None:
        if name := conversation_of(asked.body):
            self._threads.add(name, asked.body[_ASKING], [])

    def whole(self, asked: Conversation, answer: ModelAnswer, created: int) -> Json:
        conversation = conversation_of(asked.body)
        return {
            "id": answer.id,
            "object": "response",
            "created_at": created,
            "model": asked.model,
            "status": "completed",
            "error": None,
            "conversation": {"id": conversation} if conversation else None,
            "output": _output(answer),
            "parallel_tool_calls": True,
            "previous_response_id": asked.body.get("previous_response_id"),
            "text": dig_object(asked.body, "text") or {"format": {"type": "text"}},
            "tool_choice": asked.body.get("tool_choice") or "auto",
            "tools": asked.body.get("tools") or [],
            "usage": _usage(answer.usage) if answer.usage else None,
        }

    def frames(self, asked: Conversation, answer: ModelAnswer, created: int) -> Iterator[Frame]:
        for number, (name, fields) in enumerate(_events(self.whole(asked, answer, created))):
            event = f"response.{name}"
            data = {"type": event, "sequence_number": number, **fields}
            yield Frame(data, event, is_fragment=name in _FRAGMENT_EVENTS)

    def error_frame(self, position: int) -> Frame:
        message = "The server had an error while processing your request."
        error = {"type": "server_error", "code": "server_error", "message": message, "param": None}
        # Nested as the live API sends it, which makes the SDK raise. The reference shows it flat.
        return Frame({"type": "error", "error": error, "sequence_number": position}, "error")

    def read(self, payloads: list[Json], model: str) -> ModelAnswer:
        # Each event that holds the response supersedes the one before.
        snapshots = [dig_object(payload, "response") for payload in reversed(payloads)]
        response = next(filter(None, snapshots), dig_object(payloads, 0))
        items = dig_objects(response, "output")
        messages = [item for item in items if item.get("type") == "message"]
        parts = [part for message in messages for part in dig_objects(message, "content")]
        calls = tuple(_call(item) for item in items if item.get("type") == "function_call")
        text = "".join(dig_text(part, "text") for part in parts)
        answer = ModelAnswer(dig_text(response, "id"), text or None, calls, None)
        if counts := dig_object(response, "usage"):
            tokens = dig_count(counts, "input_tokens"), dig_count(counts, "output_tokens")
            return replace(answer, usage=Usage(model, *tokens))
        return answer


def _call(item: Json) -> ToolCall:
    return ToolCall(*(dig_text(item, name) for name in ("call_id", "name", "arguments")))


def _messages(items: list[Json]) -> Iterator[Message]:
    for item in items:
        if item.get("type") == "function_call":
            yield Message("assistant", calls=(_call(item),))
        elif item.get("type") == "function_call_output":
            yield Message("tool", text_at(item, "output"), call_id=dig_text(item, "call_id"))
        elif "role" in item:
            yield Message(role_of(item), text_at(item, "content"))


def _assistant_turns(items: list[Json]) -> int:
    """One reply is several items here: its text and each of its calls."""
    turns, in_reply, has_text = 0, False, False
    for item in items:
        is_text = item.get("role") == "assistant"
        if item.get("type") == "reasoning":
            continue
        if not is_text and item.get("type") != "function_call":
            in_reply = has_text = False
            continue
        turns += not in_reply or (is_text and has_text)
        in_reply, has_text = True, has_text or is_text
    return turns


def _is_whole(before: Past, own: list[Json]) -> bool:
    return before.is_whole and not any(map(is_reference, own))


def _output(answer: ModelAnswer) -> list[Json]:
    items: list[Json] = []
    if answer.text is not None:
        part = {"type": "output_text", "text": answer.text, "annotations": []}
        message_id = f"msg_{answer.id.removeprefix('resp_')}"
        items.append({"type": "message", "id": message_id, "role": "assistant", "content": [part]})
    items += [
        {
            "type": "function_call",
            "id": f"fc_{call.id.removeprefix('call_')}",
            "call_id": call.id,
            "name": call.name,
            "arguments": call.arguments,
        }
        for call in answer.calls
    ]
    return [item | {"status": "completed"} for item in items]


def _events(response: Json) -> Iterator[tuple[str, Json]]:
    begun: Json = {"response": response | {"status": "in_progress", "output": [], "usage": None}}
    yield "created", begun
    yield "in_progress", begun
    for index, item in enumerate(response["output"]):
        is_message = item["type"] == "message"
        empty: Json = {"content": []} if is_message else {"arguments": ""}
        opened = item | empty | {"status": "in_progress"}
        yield "output_item.added", {"output_index": index, "item": opened}
        place = {"item_id": item["id"], "output_index": index}
        yield from _text_events(item, place) if is_message else _argument_events(item, place)
        yield "output_item.done", {"output_index": index, "item": item}
    yield "completed", {"response": response}


def _text_events(message: Json, place: Json) -> Iterator[tuple[str, Json]]:
    part, place = message["content"][0], place | {"content_index": 0}
    yield "content_part.added", place | {"part": part | {"text": ""}}
    for piece in fragments(part["text"]):
        yield "output_text.delta", place | {"delta": piece, "logprobs": []}
    yield "output_text.done", place | {"text": part["text"], "logprobs": []}
    yield "content_part.done", place | {"part": part}


def _argument_events(call: Json, place: Json) -> Iterator[tuple[str, Json]]:
    for piece in fragments(call["arguments"]):
        yield "function_call_arguments.delta", place | {"delta": piece}
    done = {"name": call["name"], "arguments": call["arguments"]}
    yield "function_call_arguments.done", place | done


def _usage(usage: Usage) -> Json:
    return {
        "input_tokens": usage.input_tokens,
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens": usage.output_tokens,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": usage.input_tokens + usage.output_tokens,
    }
