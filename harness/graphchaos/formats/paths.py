"""Dotted paths into plain data, such as `breakers.arxiv.state` or `messages.-1.content`."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Iterable, Mapping
from typing import Any, Final

from graphchaos.formats.confines import is_within

MISSING: Final = object()
_BRACKETED = re.compile(r"\[(-?[0-9]+)\]")  # `messages[-1]` is `messages.-1`.


def dig(data: Any, path: str) -> Any:
    """The value at `path`, or MISSING. The path `.` is the whole of `data`."""
    if path == ".":
        return data
    found = _dig(data, path.split("."))
    if found is MISSING and _BRACKETED.search(path):
        return _dig(data, _BRACKETED.sub(r".\1", path).removeprefix(".").split("."))
    return found


def _dig(data: Any, parts: list[str]) -> Any:
    if not parts:
        return data
    if isinstance(data, list) and re.fullmatch(r"-?[0-9]{1,9}", parts[0]):
        index = int(parts[0])
        return _dig(data[index], parts[1:]) if -len(data) <= index < len(data) else MISSING
    # A key may hold dots itself, as a host's name does.
    for length in range(1, len(parts) + 1) if isinstance(data, Mapping) else ():
        key = ".".join(parts[:length])
        if key in data and (found := _dig(data[key], parts[length:])) is not MISSING:
            return found
    return MISSING


def leaves(data: Any, prefix: str = "") -> dict[str, Any]:
    """Every scalar and empty container in `data`, by its path."""
    if not (isinstance(data, dict | list) and data):
        return {prefix or ".": data}
    found: dict[str, Any] = {}
    for key, value in data.items() if isinstance(data, dict) else enumerate(data):
        found |= leaves(value, f"{prefix}.{key}" if prefix else str(key))
    return found


def entries(log: Any) -> list[Any]:
    """The entries of an error log, which may be a list, a mapping by source or one value."""
    if isinstance(log, dict) and all(isinstance(each, list | dict) for each in log.values()):
        return [{source: entry} for source, each in log.items() for entry in entries(each)]
    if isinstance(log, dict):
        filled = {key: value for key, value in log.items() if value}
        return [filled] if filled else []
    return [
        each for each in (log if isinstance(log, list) else [log]) if each and each is not MISSING
    ]


def is_ignored(file: str, globs: list[str]) -> bool:
    """A glob matches a file's relative path, a folder above it, or the name of either."""
    parts = file.split("/")
    names = (*parts, *("/".join(parts[:end]) for end in range(2, len(parts) + 1)))
    return any(fnmatch.fnmatchcase(name, glob.rstrip("/")) for name in names for glob in globs)


def is_excluded(path: str, others: Iterable[str]) -> bool:
    """Whether an absolute path lies within one of the others, or matches it as a glob."""
    return any(is_within(path, other) or fnmatch.fnmatchcase(path, other) for other in others)
