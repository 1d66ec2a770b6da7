"""A model request and its answer, apart from any provider's spelling."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from graphchaos_fakes.base import Usage

Json = dict[str, Any]

_CHARACTERS_PER_TOKEN = 4


class Refusal(Exception):
    """Why the provider would answer 400."""

    def __init__(self, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.param = param


class Flaw(Refusal):
    """The request is well formed, but its history is not. `kind` is recorded in the run folder."""

    def __init__(
        self, kind: str, message: str, param: str | None = None, unanswered: Sequence[str] = ()
    ) -> None:
        super().__init__(message, param)
        self.kind = kind
        self.unanswered = unanswered


@dataclass(frozen=True)
class Tool:
    name: str
    schema: Json


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str


@dataclass(frozen=True)
class Message:
    role: str  # system, user, assistant or tool.
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    name: str = ""  # Of the agent that wrote it.
    call_id: str = ""  # The call that a tool's result answers.
    failed: bool = False


@dataclass(frozen=True)
class Conversation:
    model: str
    stream: bool
    assistant_turns: int
    messages: tuple[Message, ...]
    input_tokens: int
    tools: tuple[Tool, ...]  # Those that the model may call.
    must_call: bool  # It may not answer with text.
    tool_is_named: bool  # The client chose the tool for it.
    wants_json: bool
    flaws: tuple[Flaw, ...]
    body: Json
    schema: Json = field(default_factory=dict)  # Of the structured output.
    parallel_calls: bool = True
    wants_nothing: bool = False  # It only warms the provider's cache.
    knows: Mapping[str, Any] = field(default_factory=dict)  # From the scenario, not the request.
    says: tuple[str, ...] = ()  # Likewise.

    @property
    def flaw(self) -> Flaw | None:
        """A call with no result goes first, since the others often follow from it."""
        return min(self.flaws, key=lambda flaw: flaw.kind != "no_result", default=None)

    @property
    def prompt(self) -> str:
        """The last thing that the user said."""
        return next((m.text for m in reversed(self.messages) if m.role == "user" and m.text), "")


@dataclass(frozen=True)
class Speech:
    text: str | None = None
    calls: tuple[tuple[str, Any], ...] = ()  # Each tool's name and arguments.


@dataclass(frozen=True)
class ModelAnswer:
    id: str
    text: str | None
    calls: tuple[ToolCall, ...]
    usage: Usage | None


def count_tokens(*parts: Any) -> int:
    """A count by length, so that it is the same on every run."""
    texts = (part if isinstance(part, str) else json.dumps(part) for part in parts if part)
    return max(1, math.ceil(sum(map(len, texts)) / _CHARACTERS_PER_TOKEN))


def required_text(holder: Json, name: str) -> str:
    value = holder.get(name)
    if not isinstance(value, str) or not value:
        raise Refusal(f"Missing or invalid parameter: '{name}' must be a string.", name)
    return value


def objects(holder: Json, name: str, *, required: bool = False) -> list[Json]:
    value = holder.get(name) or []
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise Refusal(f"Invalid type for '{name}': expected an array of objects.", name)
    if required and not value:
        raise Refusal(f"Missing required parameter: '{name}'.", name)
    return value


def dig(data: Any, *path: str | int) -> Any:
    """The value at `path`, or None: neither requests nor upstream replies can be trusted."""
    for step in path:
        try:
            data = data[step]
        except (LookupError, TypeError):
            return None
    return data


def dig_object(data: Any, *path: str | int) -> Json:
    found = dig(data, *path)
    return found if isinstance(found, dict) else {}


def dig_objects(data: Any, *path: str | int) -> list[Json]:
    found = dig(data, *path)
    return [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []


def dig_text(data: Any, *path: str | int) -> str:
    found = dig(data, *path)
    return found if isinstance(found, str) else ""


def dig_count(data: Any, *path: str | int) -> int:
    found = dig(data, *path)
    return found if isinstance(found, int) else 0


def text_at(holder: Any, name: str) -> str:
    """Content is a string, or a list of blocks."""
    blocks = dig_objects(holder, name)
    return dig_text(holder, name) or "".join(dig_text(block, "text") for block in blocks)


def role_of(message: Json) -> str:
    role = dig_text(message, "role")
    return "system" if role == "developer" else role


def callable_tools(tools: list[Tool], choice: Any, named: str) -> tuple[Tool, ...]:
    if choice == "none":
        return ()
    if named and all(tool.name != named for tool in tools):
        raise Refusal(f"Tool choice '{named}' is not among the tools.", "tool_choice")
    return tuple(tool for tool in tools if named in ("", tool.name))
