"""Reads the OpenAPI file of an `http` service, or says on which line it is wrong."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml import MappingNode, SequenceNode

from graphchaos.common.errors import UsageError
from graphchaos.formats import limits
from graphchaos.scenario.document import explaining_yaml, plain_yaml
from graphchaos_fakes.openapi import OpenApiError, hosts_from_openapi, routes_from_openapi
from graphchaos_fakes.settings import Route

_BETWEEN_VALUES = re.compile(r"[\s,:]*")


@dataclass(frozen=True)
class Description:
    file: Path
    source: bytes = field(repr=False)
    routes: Sequence[Route] = field(repr=False, compare=False)
    hosts: Sequence[str] = field(compare=False)

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's worker needs no copy of the file, and converts it once for all trials."""
        return _convert, (self.file, self.source)


def read_description(file: Path) -> Description:
    """Raises UsageError."""
    try:
        with file.open("rb") as opened:
            source = opened.read(limits.OPENAPI_BYTES + 1)
    except OSError as error:
        raise UsageError(f"{file}: cannot be read: {error.strerror}") from None
    if len(source) > limits.OPENAPI_BYTES:
        raise UsageError(f"{file}:1: larger than the limit of {limits.OPENAPI_BYTES:,} bytes")
    return _convert(file, source)


@functools.lru_cache(maxsize=16)
def _convert(file: Path, source: bytes) -> Description:
    is_json = file.suffix.lower() == ".json"
    try:
        document = _read_json(file, source) if is_json else _read_yaml(file, source)
        routes, hosts = routes_from_openapi(document), hosts_from_openapi(document)
    except OpenApiError as error:
        line = _json_line(source, error.at) if is_json else _yaml_line(source, error.at)
        raise UsageError(f"{file}:{line}: {error}") from None
    except RecursionError:
        raise UsageError(f"{file}:1: nested too deeply") from None
    return Description(file, source, routes, hosts)


def _read_yaml(file: Path, source: bytes) -> Any:
    with explaining_yaml(file, source):
        return plain_yaml().load(source)


def _read_json(file: Path, source: bytes) -> Any:
    try:
        return json.loads(source)
    except json.JSONDecodeError as error:
        raise UsageError(f"{file}:{error.lineno}: not valid JSON: {error.msg}") from None
    except UnicodeDecodeError as error:
        line = source.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{file}:{line}: {error.reason}. Save the file as UTF-8.") from None
    except ValueError as error:  # A number with thousands of digits.
        raise UsageError(f"{file}:1: not valid JSON: {error}") from None


def _yaml_line(source: bytes, keys: Sequence[Any]) -> int:
    """The line of the deepest of `keys` that the file has."""
    node, line = plain_yaml().compose(source), 0
    for key in keys:
        members = {}
        if isinstance(node, MappingNode):
            members = {str(name.value): (name, value) for name, value in node.value}
        elif isinstance(node, SequenceNode):
            members = {str(index): (item, item) for index, item in enumerate(node.value)}
        if str(key) not in members:
            break
        start, node = members[str(key)]
        line = start.start_mark.line
    return line + 1


def _json_line(source: bytes, keys: Sequence[Any]) -> int:
    text = source.decode(json.detect_encoding(source), "replace")
    start, value = 0, _next_value(text, 0)
    for key in keys:
        members = dict(_json_members(text, value))
        if key not in members:
            break
        start, value = members[key]
    return text.count("\n", 0, start) + 1


def _json_members(text: str, opening: int) -> Iterator[tuple[str | int, tuple[int, int]]]:
    """Each key or index of the value at `opening`, with where it and its own value start."""
    if text[opening] not in "{[":
        return
    decode, at, index = json.JSONDecoder().raw_decode, opening + 1, 0
    while text[start := _next_value(text, at)] not in "}]":
        key, at = decode(text, start) if text[opening] == "{" else (index, start)
        value = _next_value(text, at)
        yield key, (start, value)
        at, index = decode(text, value)[1], index + 1


def _next_value(text: str, at: int) -> int:
    gap = _BETWEEN_VALUES.match(text, at)
    return gap.end() if gap else at
