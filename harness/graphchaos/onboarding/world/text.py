"""A worked-out scenario, as a person would write it."""

from __future__ import annotations

import json
import os
import re
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from graphchaos.terminal.text import printable

_COMMENTS = {
    "env": "The agent reads .env as empty, and gets these. The fakes accept any key.",
    "on_error": "An error that leaves the graph is no bug by itself: the thread is resumed.",
}
_GUESSED = (
    "Change `effect: guessed` or `effect: unsure` to true where a request changes something, and "
    "to false where it does not. Add `idempotency_header` if the real service honours one."
)
_WIDEST = 96


def flow(value: Any) -> str:
    """One line of YAML that reads back as `value`."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{flow(key)}: {flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(flow, value)) + "]"
    word = isinstance(value, str) and re.fullmatch(r"[A-Za-z_/][\w./-]*", value, re.ASCII)
    if word and value.lower() not in ("true", "false", "null"):
        return str(value)
    return json.dumps(value, ensure_ascii=not str(value).isprintable())


def comment(text: str) -> str:
    return "\n".join(f"# {line}" for line in textwrap.wrap(printable(text), 96))


def with_paths(keys: Any, folder: Path) -> Any:
    """With each `Path` as a scenario in `folder` would state it."""
    if isinstance(keys, dict):
        return {key: with_paths(value, folder) for key, value in keys.items()}
    return (
        Path(os.path.relpath(keys, folder.resolve())).as_posix() if isinstance(keys, Path) else keys
    )


def as_yaml(keys: dict[str, Any], notes: Iterable[str] = ()) -> str:
    lines = [*map(comment, notes)]
    for key, value in keys.items():
        if key == "services":
            lines += _services(value)
        else:
            lines += [*map(comment, filter(None, [_COMMENTS.get(key)])), *_entry(key, value, "")]
    return "\n".join(lines) + "\n"


def _entry(key: str, value: Any, indent: str) -> list[str]:
    line = f"{indent}{flow(key)}: {flow(value)}"
    if value and isinstance(value, dict) and (len(line) > _WIDEST or "routes" in value):
        inner = (_entry(name, item, f"{indent}  ") for name, item in value.items())
        return [f"{indent}{flow(key)}:", *(line for lines in inner for line in lines)]
    if value and isinstance(value, list) and (len(line) > _WIDEST or key in ("routes", "inputs")):
        return [f"{indent}{flow(key)}:", *(f"{indent}  - {flow(item)}" for item in value)]
    return [line]


def _services(services: dict[str, dict[str, Any]]) -> list[str]:
    lines = [comment(_GUESSED)] if "'effect':" in repr(services) else []
    lines.append("services:")
    for name, settings in services.items():
        stated = {key: value for key, value in settings.items() if (key, value) != ("kind", name)}
        lines += _entry(name, stated, "  ")
    return lines
