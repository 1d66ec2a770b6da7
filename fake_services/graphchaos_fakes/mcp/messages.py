"""What MCP's JSON-RPC messages mean, whichever transport carries them."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

from graphchaos_fakes.replies import reason

Message = dict[str, Any]

FAILED = 500  # The status that a history gives to `isError`, and to a JSON-RPC error.
IDEMPOTENT = "x-mcp-idempotent"
READ_ONLY = "read-only"  # The header of a call that is known to be no effect.
ENDLESS = "subscriptions/listen"  # Its answer comes only when the subscription ends.
BATCH = "a batch of calls, which MCP dropped in 2025. Send each call on its own"
_READS = ("resources/read", "prompts/get")
_ENVELOPE = tuple(
    f"io.modelcontextprotocol/{key}"
    for key in ("protocolVersion", "clientInfo", "clientCapabilities")
)


class Work(NamedTuple):
    """A request that is not housekeeping, without what differs each time that it is sent."""

    operation: str  # The tool's name, or the method.
    body: dict[str, Any]
    is_tool: bool


def decode(data: bytes) -> Any:
    """None for what is not JSON."""
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        return None


def encode(message: Any) -> bytes:
    return json.dumps(message).encode()


def part(parent: Any, key: str) -> dict[str, Any]:
    """Empty where the object is missing, or is no object."""
    value = parent.get(key) if isinstance(parent, dict) else None
    return value if isinstance(value, dict) else {}


def _has_id(message: Any) -> bool:
    return isinstance(message, dict) and isinstance(message.get("id"), str | int | float)


def is_request(message: Any) -> bool:
    return _has_id(message) and isinstance(message.get("method"), str)


def is_response(message: Any) -> bool:
    return _has_id(message) and ("result" in message or "error" in message)


def work_in(message: Any) -> Work | None:
    if not is_request(message):
        return None
    method, params = message["method"], part(message, "params")
    if method == "tools/call":
        name = str(params.get("name"))
        return Work(name, {"name": name, "arguments": part(params, "arguments")}, is_tool=True)
    if method in _READS:
        body = {key: value for key, value in params.items() if key != "_meta"}
        return Work(method, body, is_tool=False)
    return None


def is_batch_of_work(message: Any) -> bool:
    return isinstance(message, list) and any(map(work_in, message))


def outcome(response: Message) -> Message:
    """A response without its id."""
    return {key: response[key] for key in ("result", "error") if response.get(key) is not None}


def respond(request: Message, outcome: Message) -> Message:
    return {"jsonrpc": "2.0", "id": request.get("id"), **outcome}


def has_failed(response: Message) -> bool:
    return response.get("error") is not None or part(response, "result").get("isError") is True


def was_applied(response: Message) -> bool:
    """A server that asks for more input does the work when the call is made again."""
    asks = part(response, "result").get("resultType") == "input_required"
    return not has_failed(response) and not asks


def may_have_been_applied(response: Message) -> bool:
    """A tool's own error can come after its work. A refusal of the request cannot."""
    return part(response, "result").get("isError") is True


def error(code: int, message: str, **data: Any) -> Message:
    return {"error": {"code": code, "message": message, **({"data": data} if data else {})}}


def refusal(status: int, retry_after: float | None = None) -> Message:
    """An HTTP status as a JSON-RPC error."""
    wait = {} if retry_after is None else {"retry_after": retry_after}
    return error(-32603, f"{status} {reason(status)}", status=status, **wait)


class Catalogue:
    """How a real server annotates its tools. We ask it ourselves, since a client need not."""

    _MOST_PAGES = 1000

    def __init__(self) -> None:
        self._hints: dict[str, dict[str, str]] = {}
        self._questions = 0

    def knows(self, tool: str) -> bool:
        return tool in self._hints

    def hints(self, tool: str) -> dict[str, str]:
        """As headers of the request that the gate sees."""
        return self._hints.get(tool, {})

    def question(self, call: Message, cursor: Any = None) -> Message:
        """A `tools/list` in the protocol version of this call."""
        self._questions += 1
        meta = part(part(call, "params"), "_meta")
        envelope = {key: meta[key] for key in _ENVELOPE if key in meta}
        params = {key: value for key, value in (("_meta", envelope), ("cursor", cursor)) if value}
        id = f"graphchaos-{self._questions}"
        return {"jsonrpc": "2.0", "id": id, "method": "tools/list", "params": params}

    def learn(self, question: Message, response: Message | None) -> Message | None:
        """Gives the question for the next page, if there is one."""
        result = part(response, "result")
        tools, cursor = result.get("tools"), result.get("nextCursor")
        for tool in tools if isinstance(tools, list) else ():
            if isinstance(tool, dict):
                stated = part(tool, "annotations")
                marks = {READ_ONLY: "readOnlyHint", IDEMPOTENT: "idempotentHint"}
                hints = {mark: "true" for mark, name in marks.items() if stated.get(name) is True}
                self._hints[str(tool.get("name"))] = hints
        goes_on = cursor and self._questions < self._MOST_PAGES
        return self.question(question, cursor) if goes_on else None
