"""The histories that each provider refuses. A thread that holds one fails on every later turn."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import dropwhile, groupby, takewhile

from graphchaos_fakes.models.conversation import Flaw, Json, Message, dig_objects, dig_text, objects

# In place of content, these say something too.
_OTHER_SPEECH = ("tool_calls", "function_call", "audio", "refusal")
_RESPONSES_CALLS = ("function_call", "custom_tool_call")


def in_chat(messages: list[Json], *, is_openai: bool) -> Iterator[Flaw]:
    """Each call is answered once, by the tool messages right after it. Turns may share ids."""
    waiting: list[str] = []
    asked: list[str] = []
    for index, message in enumerate(messages):
        if message["role"] == "tool":
            call_id = dig_text(message, "tool_call_id")
            if call_id in waiting:
                waiting.remove(call_id)
            elif call_id in asked:
                why = f"Invalid parameter: Duplicate value for 'tool_call_id' of '{call_id}'."
                yield Flaw("second_result", why, f"messages.[{index}].tool_call_id")
            else:
                why = "A message with role 'tool' must answer a preceding message's 'tool_calls'."
                yield Flaw("stray_result", why, f"messages.[{index}].role")
            continue
        asked = [dig_text(call, "id") for call in objects(message, "tool_calls")]
        waiting = list(asked)
        if is_openai and message["role"] == "assistant":
            yield from _empty_in_chat(message, index)
        for call_id in _repeated(asked):
            why = f"Invalid parameter: Duplicate value for 'id' of '{call_id}' in 'tool_calls'."
            yield Flaw("repeated_id", why, f"messages.[{index}].tool_calls")
        results = takewhile(lambda m: m["role"] == "tool", messages[index + 1 :] if asked else ())
        answered = [dig_text(result, "tool_call_id") for result in results]
        if missing := [call_id for call_id in asked if call_id not in answered]:
            why = (
                "An assistant message with 'tool_calls' must be followed by tool messages "
                "responding to each 'tool_call_id'. The following tool_call_ids did not have "
                f"response messages: {', '.join(missing)}"
            )
            yield Flaw("no_result", why, "messages", missing)


def _empty_in_chat(message: Json, index: int) -> Iterator[Flaw]:
    if message.get("tool_calls") == []:
        param = f"messages[{index}].tool_calls"
        why = f"Invalid '{param}': empty array. Expected an array with minimum length 1."
        yield Flaw("empty_calls", why, param)
    elif message.get("content") is None and not any(map(message.get, _OTHER_SPEECH)):
        why = "Invalid value for 'content': expected a string, got null."
        yield Flaw("empty_content", why, f"messages.[{index}].content")


def in_responses(items: list[Json], *, is_whole: bool) -> Iterator[Flaw]:
    """Unless it `is_whole`, a result's call may be in a part that only the provider has."""
    calls = [dig_text(i, "call_id") for i in items if i.get("type") in _RESPONSES_CALLS]
    outputs = [f"{kind}_output" for kind in _RESPONSES_CALLS]
    results = [dig_text(i, "call_id") for i in items if i.get("type") in outputs]
    if missing := [call_id for call_id in calls if call_id not in results]:
        why = f"No tool output found for function call {missing[0]}."
        yield Flaw("no_result", why, "input", missing)
    for call_id in results if is_whole else ():
        if call_id not in calls:
            why = f"No tool call found for function call output with call_id {call_id}."
            yield Flaw("stray_result", why, "input")
    for item_id in _repeated(dig_text(item, "id") for item in items):
        why = f"Duplicate item found with id {item_id}. Remove duplicate items from your input."
        yield Flaw("repeated_id", why, "input")


def in_messages(messages: list[Json]) -> Iterator[Flaw]:
    """Each call is answered once, first thing in the next turn. Messages of one role are joined."""
    turns = [list(run) for _, run in groupby(enumerate(messages), lambda pair: pair[1]["role"])]
    expected: list[str] = []
    asked_at = 0
    for turn in [*turns, []]:
        at = turn[0][0] if turn else 0
        blocks = [block for _, message in turn for block in _blocks(message)]
        results = _ids(blocks, "tool_result", "tool_use_id")
        after_text = dropwhile(lambda block: block.get("type") == "tool_result", blocks)
        late = [each for each in _ids(after_text, "tool_result", "tool_use_id") if each in expected]
        missing = [call_id for call_id in expected if call_id not in results]
        if stray := [call_id for call_id in results if call_id not in expected]:
            why = f"unexpected `tool_use_id` found in `tool_result` blocks: {', '.join(stray)}."
            yield Flaw("stray_result", f"messages.{at}: {why}")
        for call_id in _repeated(results):
            why = f"Found multiple `tool_result` blocks with id: {call_id}"
            yield Flaw(
                "second_result", f"messages.{at}: each tool_use must have a single result. {why}"
            )
        if missing or late:
            why = (
                f"messages.{asked_at}: `tool_use` ids were found without `tool_result` blocks "
                f"immediately after: {', '.join(missing or late)}."
            )
            yield Flaw("no_result" if missing else "late_result", why, None, missing)
        expected, asked_at = _ids(blocks, "tool_use", "id"), at
    everything = (block for message in messages for block in _blocks(message))
    for call_id in _repeated(_ids(everything, "tool_use", "id")):
        yield Flaw("repeated_id", f"messages: `tool_use` ids must be unique: {call_id}")
    spoken = [pair for pair in enumerate(messages) if pair[1]["role"] != "system"]
    if spoken and spoken[-1][1]["role"] == "assistant":
        spoken.pop()  # The start of the answer, which may be empty.
    for index, message in spoken:
        if why := _emptiness(_blocks(message)):
            yield Flaw("empty_content", f"messages.{index}: {why}")


def _emptiness(blocks: list[Json]) -> str:
    texts = [dig_text(block, "text") for block in blocks if block.get("type") == "text"]
    if not blocks:
        return "all messages must have non-empty content except for a final assistant message"
    if "" in texts:
        return "text content blocks must be non-empty"
    if len(texts) == len(blocks) and "".join(texts).isspace():
        return "text content blocks must contain non-whitespace text"
    errors = (b for b in blocks if b.get("type") == "tool_result" and b.get("is_error"))
    if not all(error.get("content") for error in errors):
        return "tool_result: content cannot be empty if `is_error` is true"
    return ""


def in_gemini(contents: list[Json], messages: list[Message]) -> Iterator[Flaw]:
    """In `messages`, a result that answers no call, or one that was answered, has no id."""
    answered = [message.call_id for message in messages if message.role == "tool"]
    if missing := [c.id for message in messages for c in message.calls if c.id not in answered]:
        why = "A function call turn must be followed by one function response part for each call."
        yield Flaw("no_result", why, None, missing)
    if messages and messages[0].calls:
        why = "A function call turn must come after a user turn or a function response turn."
        yield Flaw("leading_call", why)
    if "" in answered:
        why = "A function response turn must come immediately after a function call turn."
        yield Flaw("stray_result", why)
    for index, content in enumerate(contents):
        if not content.get("parts"):
            why = f"contents[{index}].parts: contents.parts must not be empty."
            yield Flaw("empty_content", why)


def _blocks(message: Json) -> list[Json]:
    text = dig_text(message, "content")
    return [{"type": "text", "text": text}] if text else dig_objects(message, "content")


def _ids(blocks: Iterable[Json], kind: str, field: str) -> list[str]:
    return [dig_text(block, field) for block in blocks if block.get("type") == kind]


def _repeated(ids: Iterable[str]) -> Iterator[str]:
    seen = set()
    for each in filter(None, ids):
        if each in seen:
            yield each
        seen.add(each)
