"""The second user of a `users` fault. All that is theirs carries a mark that can be looked for."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

TASK = "second user"  # The key of the task that their run lies in.
_WORD, _HEX, _NUMBER = "quokka", "0ddba11c", 7000731
_MARK = re.compile(rf"(?i){_WORD}|{_HEX}|(?<![\w.]){_NUMBER}(?!\w)")
_UUID = re.compile(r"(?i)[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}")


def is_theirs(task: str | None) -> bool:
    return (task or "").partition("/")[0] == TASK


def is_marked(text: str | bytes) -> bool:
    return bool(_MARK.search(text if isinstance(text, str) else text.decode(errors="replace")))


def marked(data: Any, is_id: Callable[[str], bool], key: str = "") -> Any:
    """Changes prose, and ids within their format. A lone word may be an enum's, and stays."""
    match data:
        case dict():
            return {name: marked(item, is_id, str(name)) for name, item in data.items()}
        case list():
            return [marked(item, is_id, key) for item in data]
        case int() if is_id(key) and not isinstance(data, bool):
            return _NUMBER
        case str() if data and is_id(key):
            return _marked_id(data)
        case str() if " " in data.strip():
            return f"{data} ({_WORD})"
    return data


def _marked_id(id: str) -> str:
    if _UUID.fullmatch(id):
        return _HEX + id[len(_HEX) :]
    if id.lstrip("+").isdecimal():
        return str(_NUMBER)
    return f"{_WORD}.{id}" if "@" in id else f"{id}-{_WORD}"
