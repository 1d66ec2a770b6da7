"""Says which calls are effects, and for a service with `tools` answers them too.

It is handed each call as `CALL TOOL`, with the tool's name and arguments for a body.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from graphchaos_fakes.base import Effect, Fake, Reply, Request
from graphchaos_fakes.mcp import messages
from graphchaos_fakes.mcp.messages import FAILED, IDEMPOTENT, READ_ONLY, Message
from graphchaos_fakes.mcp.sessions import Sessions
from graphchaos_fakes.replies import json_reply, retry_after_header

OUTCOME = "mcp-outcome"  # The header of a reply whose body is a response without its id.
_WITH_INITIALIZE = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
_WITH_DISCOVER = ("2026-07-28",)
_ABOUT = {"name": "graphchaos", "version": "1"}
_UNCACHED = {"ttlMs": 0, "cacheScope": "private"}
_EMPTY_LISTS = {
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
    "prompts/list": "prompts",
}


@dataclass(frozen=True)
class ToolDefinition:
    name: str
    description: str
    input_schema: dict[str, Any]
    returns: Any
    effect: bool

    def listed(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "description": self.description,
            "inputSchema": self.input_schema,
            "annotations": {"readOnlyHint": not self.effect},
        }

    def call(self, arguments: dict[str, Any]) -> Message:
        required = self.input_schema.get("required", ())
        if missing := [name for name in required if name not in arguments]:
            return _result(content=_text(f"Missing arguments: {', '.join(missing)}"), isError=True)
        if isinstance(self.returns, str):
            return _result(content=_text(self.returns))
        content = [] if self.returns is None else _text(json.dumps(self.returns))
        structured = {"structuredContent": self.returns} if isinstance(self.returns, dict) else {}
        return _result(content=content, **structured)


class McpServer(Fake):
    """With no `tools`, a real server's answer takes the place of this one's."""

    def __init__(
        self, tools: Sequence[ToolDefinition] = (), idempotency_arg: str | None = None
    ) -> None:
        super().__init__()
        self.sessions = Sessions()
        self._tools = {tool.name: tool for tool in tools}
        self._key_name = idempotency_arg
        self._keys: set[str] = set()

    @property
    def has_effects(self) -> bool:
        return not self._tools or any(tool.effect for tool in self._tools.values())

    def idempotency_key(self, request: Request) -> str | None:
        key = _arguments(request).get(self._key_name or "")
        return None if key in (None, "") else json.dumps([request.path, key])

    def handle(self, request: Request) -> Reply:
        tool, arguments = self._tools.get(request.path), _arguments(request)
        if self._tools and tool is None:
            unknown = outcome_reply(messages.error(-32602, f"Unknown: {request.path}"))
            return replace(unknown, unhandled=f"Its tools are: {', '.join(self._tools)}.")
        reply = outcome_reply(tool.call(arguments) if tool else _result(content=[]))
        if reply.status == FAILED or READ_ONLY in request.headers or (tool and not tool.effect):
            return reply
        key = self.idempotency_key(request)
        if key in self._keys:
            return replace(reply, replayed=True)
        if key:
            self._keys.add(key)
        identity = {name: value for name, value in arguments.items() if name != self._key_name}
        effect = Effect(request.path, identity, arguments)
        return replace(
            reply, effect=effect.repeatable() if IDEMPOTENT in request.headers else effect
        )

    def forget(self, request: Request) -> None:
        self._keys.discard(self.idempotency_key(request) or "")

    def restart(self) -> None:
        self.sessions.open.clear()

    def error(self, request: Request, code: int, retry_after: float | None = None) -> Reply:
        body = messages.respond({}, messages.refusal(code, retry_after))
        return json_reply(body, code, retry_after_header(retry_after))

    def keep_house(self, request: Message) -> Message:
        """The outcome of a request that is no call."""
        match method := request["method"]:
            case "initialize":
                wanted = messages.part(request, "params").get("protocolVersion")
                version = wanted if wanted in _WITH_INITIALIZE else _WITH_INITIALIZE[-1]
                offer = {"capabilities": {"tools": {}}, "serverInfo": _ABOUT}
                return {"result": {"protocolVersion": version, **offer}}
            case "server/discover":
                return _result(
                    supportedVersions=[*_WITH_DISCOVER, *_WITH_INITIALIZE],
                    capabilities={"tools": {}},
                    _meta={"io.modelcontextprotocol/serverInfo": _ABOUT},
                    **_UNCACHED,
                )
            case "tools/list":
                return _result(tools=[tool.listed() for tool in self._tools.values()], **_UNCACHED)
            case "ping" | "logging/setLevel":
                return {"result": {}}
        if method in _EMPTY_LISTS:
            return _result(**{_EMPTY_LISTS[method]: []}, **_UNCACHED)
        return messages.error(-32601, "Method not found")


def outcome_reply(response: Message) -> Reply:
    status = FAILED if messages.has_failed(response) else 200
    return Reply(status, {OUTCOME: "true"}, messages.encode(messages.outcome(response)))


def _arguments(request: Request) -> dict[str, Any]:
    return messages.part(messages.decode(request.body), "arguments")


def _result(**fields: Any) -> Message:
    return {"result": {**fields, "resultType": "complete"}}


def _text(text: str) -> list[dict[str, str]]:
    return [{"type": "text", "text": text}]
