"""Finds the user's globals that hold the second user's data, where the first can get at it."""

from __future__ import annotations

import itertools
import linecache
import re
import sys
from collections.abc import Iterator
from typing import Any

from graphchaos.formats.second_user import is_marked
from graphchaos.history.events import Shared
from graphchaos.worker.base.context import is_users

_DEEPEST, _WIDEST = 4, 200


def holders_of_marks() -> Iterator[Shared]:
    for module in list(sys.modules.values()):
        names = getattr(module, "__dict__", {})
        if isinstance(file := names.get("__file__"), str) and is_users(file):
            for name, value in list(names.items()):
                # A name that was imported is reported where it was made.
                if (line := _line_of(name, file)) and _holds_a_mark(value, _DEEPEST):
                    yield Shared(name=name, source=f"{file}:{line}")


def _line_of(name: str, file: str) -> int | None:
    made = re.compile(rf"{re.escape(name)}\s*[:=]|class {re.escape(name)}\b")
    return next((n for n, text in enumerate(linecache.getlines(file), 1) if made.match(text)), None)


def _holds_a_mark(value: Any, depth: int) -> bool:
    if isinstance(value, str | int):
        return is_marked(str(value))
    if isinstance(value, dict):
        # What lies under the second user's own id is theirs alone.
        parts: Any = [item for key, item in list(value.items()) if not is_marked(str(key))]
    elif isinstance(value, list | tuple | set):
        parts = list(value)
    elif type(value).__module__.startswith("langgraph.") or not hasattr(value, "__dict__"):
        return False
    else:
        parts = list(vars(value).values())
    some = itertools.islice(reversed(parts), _WIDEST)
    return depth > 0 and any(_holds_a_mark(part, depth - 1) for part in some)
