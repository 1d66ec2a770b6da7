"""Dotted paths into plain data, such as `breakers.arxiv.state` or `messages.-1.content`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, Final

MISSING: Final = object()


def dig(data: Any, path: str) -> Any:
    """The value at `path`, or MISSING. The path `.` is the whole of `data`."""
    if path == ".":
        return data
    for part in path.split("."):
        if isinstance(data, Mapping) and part in data:
            data = data[part]
        elif isinstance(data, list) and re.fullmatch(r"-?[0-9]{1,9}", part):
            if not -len(data) <= int(part) < len(data):
                return MISSING
            data = data[int(part)]
        else:
            return MISSING
    return data


def leaves(data: Any, prefix: str = "") -> dict[str, Any]:
    """Every scalar and empty container in `data`, by its path."""
    if not (isinstance(data, dict | list) and data):
        return {prefix or ".": data}
    found: dict[str, Any] = {}
    for key, value in data.items() if isinstance(data, dict) else enumerate(data):
        found |= leaves(value, f"{prefix}.{key}" if prefix else str(key))
    return found
