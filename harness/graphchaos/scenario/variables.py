"""Variables: those that a scenario sets, and `${…}` in its values."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from graphchaos.formats.values import Invalid

EXPANDED_KEYS = ("env", "command", "headers", "input", "inputs", "config", "context")
SERVER_PARTS = ("url", "host", "port", "user", "password", "database")
_REFERENCE = re.compile(r"\$\$\{|\$\{([^{}]*)\}")


def _variable_name(name: str) -> str:
    if not re.fullmatch(r"[^=\0\s]+", name):
        raise Invalid(f"{name!r} cannot name a variable")
    return name


def _variable_text(value: Any) -> Any:
    if isinstance(value, str) and "\0" in value:
        raise Invalid("a value cannot hold a NUL character")
    return str(value).lower() if isinstance(value, bool) else "" if value is None else value


Variables = dict[
    Annotated[str, AfterValidator(_variable_name)],
    Annotated[str, BeforeValidator(_variable_text, json_schema_input_type=Any)],
]


def expand(value: Any, lookup: Callable[[str], str]) -> Any:
    """A copy of `value` with each `${name}` replaced, once. `$${` stands for a plain `${`."""
    if isinstance(value, str):
        return _REFERENCE.sub(lambda m: "${" if m[1] is None else lookup(m[1].strip()), value)
    if isinstance(value, list):
        return [expand(item, lookup) for item in value]
    if isinstance(value, dict):
        return {key: expand(item, lookup) for key, item in value.items()}
    return value


def references(value: Any, *at: str | int) -> Iterator[tuple[str, tuple[str | int, ...]]]:
    """Each name that `value` refers to, with the keys that lead to it."""
    if isinstance(value, str):
        yield from ((m[1].strip(), at) for m in _REFERENCE.finditer(value) if m[1] is not None)
    elif isinstance(value, list | dict):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from references(item, *at, key)
