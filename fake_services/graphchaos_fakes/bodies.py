"""Reading requests: queries, forms, JSON and multipart bodies."""

from __future__ import annotations

import contextlib
import hashlib
import json
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qsl, unquote_plus

from graphchaos_fakes.base import Request

_FORM = "application/x-www-form-urlencoded"
_BOUNDARY = re.compile(r'boundary="?([^";]+)', re.IGNORECASE)
_PART_NAME = re.compile(r'[; ]name="?([^";\r\n]*)', re.IGNORECASE)
_PART_FILENAME = re.compile(r'filename="?([^";\r\n]*)', re.IGNORECASE)
_WORD = re.compile(r"[A-Za-z]{2,}")
_NESTED_JSON_DEPTH = 2
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


def whole_number(text: str) -> int | None:
    """`text` as an integer from 0 up, or None."""
    return int(text) if re.fullmatch(r"[0-9]{1,18}", text) else None


def decompressed(body: bytes, headers: Mapping[str, str]) -> bytes:
    if any(name.lower() == "content-encoding" for name in headers):
        with contextlib.suppress(zlib.error):
            return zlib.decompress(body, _GZIP_OR_ZLIB)
    return body


def query_params(request: Request) -> dict[str, str]:
    return dict(parse_qsl(request.query, keep_blank_values=True))


def form_pairs(request: Request) -> list[tuple[str, str]]:
    return parse_qsl(request.body.decode(errors="replace"), keep_blank_values=True)


def json_object(body: bytes | str) -> dict[str, Any] | None:
    """The body as a JSON object, or None if it is anything else."""
    try:
        parsed = json.loads(body)
    except (ValueError, RecursionError):
        return None
    return parsed if isinstance(parsed, dict) else None


def grouped(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Fields by name. A repeated name gives a list, so that no value is dropped."""
    groups: dict[str, list[Any]] = {}
    for name, value in pairs:
        groups.setdefault(name, []).append(value)
    return {name: values[0] if len(values) == 1 else values for name, values in groups.items()}


def parsed_body(request: Request) -> Any:
    """The body as JSON data: from JSON, a form or multipart, else as text. None if empty."""
    if not request.body:
        return None
    # A gzip header holds the time, which would make equal bodies differ.
    request = replace(request, body=decompressed(request.body, request.headers))
    content_type = request.headers.get("content-type", "")
    boundary = _BOUNDARY.search(content_type)
    if boundary and (parts := grouped(_multipart_fields(request.body, boundary[1].strip()))):
        return parts
    # Tried whatever the label: urllib calls every body a form unless told otherwise.
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(request.body)
    if _FORM in content_type.lower() and b"=" in request.body:
        return grouped(form_pairs(request))
    return _text_or_digest(request.body)


def body_holds(request: Request, text: str) -> bool:
    """Whether the body holds `text`, however JSON or form encoding has escaped it."""
    body = decompressed(request.body, request.headers).decode(errors="replace")
    if text in body:
        return True
    if _FORM in request.headers.get("content-type", "").lower() and text in unquote_plus(body):
        return True
    # Only a `\u` escape can hide a letter, so most bodies that lack the text need no parsing.
    if "\\u" not in body and not all(word in body for word in _WORD.findall(text)):
        return False
    return _json_holds(body, text, _NESTED_JSON_DEPTH)


def _json_holds(source: str, text: str, depth: int) -> bool:
    try:
        data = json.loads(source)
        # Clients differ on spaces after separators, and users should not have to know.
        spellings = [
            json.dumps(data, ensure_ascii=False, separators=separators)
            for separators in ((",", ":"), (", ", ": "))
        ]
        strings = list(_strings(data))
    except (ValueError, RecursionError):
        return False
    if any(text in candidate for candidate in (*spellings, *strings)):
        return True
    # Tool arguments and results are JSON inside a JSON string.
    return depth > 1 and any(
        _json_holds(string, text, depth - 1) for string in strings if string.startswith(("{", "["))
    )


def _strings(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, dict | list):
        for item in data.values() if isinstance(data, dict) else data:
            yield from _strings(item)


def _multipart_fields(body: bytes, boundary: str) -> Iterator[tuple[str, Any]]:
    for part in (b"\r\n" + body).split(b"\r\n--" + boundary.encode())[1:-1]:
        raw_head, _, content = part.partition(b"\r\n\r\n")
        head = raw_head.decode(errors="replace")
        name, filename = _PART_NAME.search(head), _PART_FILENAME.search(head)
        value = {"filename": filename[1], "sha256": _digest(content)} if filename else None
        yield name[1] if name else "", value or _text_or_digest(content)


def _text_or_digest(content: bytes) -> str:
    try:
        return content.decode()
    except UnicodeDecodeError:
        return f"sha256:{_digest(content)}"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def graphql_operation(request: Request) -> str | None:
    """`query`, `mutation` or `subscription`, if the body is a GraphQL request that says which."""
    body = parsed_body(request)
    text = body.get("query") if isinstance(body, dict) else None
    if not isinstance(text, str) or "{" not in text:
        return None
    from graphql import GraphQLError, get_operation_ast, parse

    try:
        operation = get_operation_ast(parse(text, no_location=True), body.get("operationName"))
    except (GraphQLError, RecursionError):
        return None
    return operation.operation.value if operation else None
