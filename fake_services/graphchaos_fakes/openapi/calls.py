"""What a document says of one method on one path."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from graphchaos_fakes.openapi.document import Node
from graphchaos_fakes.openapi.schemas import Schema, Schemas
from graphchaos_fakes.replies import READ_METHODS

_SEARCHING = {"search", "query", "find", "lookup"}
_READING = _SEARCHING | {"list", "get", "fetch", "retrieve", "count"}
_WRITING = {
    *("add", "cancel", "create", "delete", "execute", "insert", "new", "remove", "replace"),
    *("save", "send", "set", "start", "submit", "update", "upsert", "and", "or"),
}
_HEADER_NAME = re.compile(r"[A-Za-z0-9_-]*idempoten[A-Za-z0-9_-]*", re.IGNORECASE)
_MEDIA_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+", re.ASCII)


@dataclass(frozen=True)
class OperationCall:
    method: str
    path: str
    statuses: list[int]  # Of success, the lowest first.
    media_type: str | None  # None if the reply has no body.
    reply: Any
    reply_schema: Schema
    request_schema: Schema
    writes: bool
    names: list[str]  # The words of its operationId and its summary.
    idempotency_header: str | None
    parameters: dict[str, Schema]  # Of the path.

    @property
    def is_json(self) -> bool:
        return self.media_type == "application/json"


def read_call(schemas: Schemas, path: str, item: Node, method: str) -> OperationCall:
    operation = item.get(method)
    responses = _successes(operation.get("responses"))
    statuses = sorted(responses) or [200]
    response = responses[statuses[0]].resolved() if responses else None
    media_type, media = _content(response) if response else ("application/json", None)
    reply_schema = schemas.read(media.get("schema") if media else None)
    example = _example(media) if media else None
    _, request = _content(operation.get("requestBody").resolved())
    parameters = [
        (each.get("in").text(), each.get("name").text(), each)
        for owner in (item, operation)
        for each in map(Node.resolved, owner.get("parameters").elements())
    ]
    headers = (name for place, name, _ in parameters if place == "header")
    name, summary = (words(str(operation.get(k).data() or "")) for k in ("operationId", "summary"))
    searches = method == "post" and 201 not in statuses and _searches(path, name, summary)
    return OperationCall(
        method=method.upper(),
        path=path,
        statuses=statuses,
        media_type=media_type,
        reply=example.data() if example else schemas.sample(reply_schema),
        reply_schema=reply_schema,
        request_schema=schemas.read(request.get("schema") if request else None),
        writes=method.upper() not in READ_METHODS and not searches,
        names=name + summary,
        idempotency_header=next(filter(_HEADER_NAME.fullmatch, headers), None),
        parameters={n: schemas.read(p.get("schema")) for at, n, p in parameters if at == "path"},
    )


def words(text: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", text)]


def _searches(path: str, name: list[str], summary: list[str]) -> bool:
    """Going by its words. Its route is then an `unsure` effect, which raises a question."""
    ending = words(re.split(r"[/:.]", path.rstrip("/"))[-1].partition("{")[0])
    if _WRITING & {*ending, *name, *summary[:3]}:
        return False
    verbs = {*name[:1], *summary[:1]}
    # "List an item for sale" and "Get a quote" write, so those verbs need the path to agree.
    return bool(_SEARCHING & {*ending[:1], *verbs} or _READING & verbs & {*ending})


def _successes(responses: Node) -> dict[int, Node]:
    found: dict[int, Node] = {}
    for code, response in responses.entries():
        if not re.fullmatch(r"[1-5]([0-9]{2}|XX|xx)|default|x-.*", code):
            raise response.error("a response's key is a status such as 200, or 2XX, or default")
        if code.isdigit():
            found[int(code)] = response
        elif code[0] == "2":
            found.setdefault(200, response)
    if not found and "default" in responses.mapping():
        return {200: responses.get("default")}
    return {code: response for code, response in found.items() if 200 <= code < 300}


def _content(owner: Node) -> tuple[str | None, Node | None]:
    """The media type to use, which is JSON wherever that is offered."""
    offered = owner.get("content").entries()
    for name, media in offered:
        if re.search(r"[/+]json\b|^\*/\*", name):
            return "application/json", media
    for name, media in offered[:1]:
        match = _MEDIA_TYPE.match(name)
        return match[0] if match else "text/plain", media
    return None, None


def _example(media: Node) -> Node | None:
    named = (each.resolved().get("value") for _, each in media.get("examples").entries())
    if media.get("example").value is not None:
        return media.get("example")
    return next((each for each in named if each.value is not None), None)
