"""Tells values that vary by themselves (ids, times) from values that a fault changed.

The baseline runs twice. What differs between the two is a wildcard: a word in a text, or else the
whole value. Times close to the run are blanked too, since both runs can fall in one second.
"""

from __future__ import annotations

import datetime
import re
from dataclasses import dataclass
from typing import Any

from graphchaos.paths import MISSING, leaves

_WORDS = re.compile(r"([\s,;/()\[\]{}\"'=&?#]+)")
_STAMP = re.compile(
    r"(\d{4}-\d\d-\d\d)[T ]\d\d:\d\d(:\d\d([.,]\d+)?)?(Z|[+-]\d\d:?\d\d)?"
    r"|(?<![\d.])(\d{10})(\d{3}|\.\d+)?(?!\d)"
)
_NOW = "<now>"
_NEAR_S = 3600
_EMPTY: tuple[Any, ...] = (None, "", [], {})

Span = tuple[float, float]  # The first and last moment of a trial, in seconds since the epoch.
Flat = dict[str, Any]


def flatten(data: Any, span: Span) -> Flat:
    return {path: _blank_times(value, span) for path, value in leaves(data).items()}


def _blank_times(value: Any, span: Span) -> Any:
    def near(moment: float, margin: float) -> bool:
        return span[0] - margin <= moment <= span[1] + margin

    def blank(match: re.Match[str]) -> str:
        if match[5]:
            return _NOW if near(int(match[5]), _NEAR_S) else match[0]
        try:
            stamp = datetime.datetime.fromisoformat(match[0])
            # With no zone it may be UTC or local.
            zoned = [stamp] if stamp.tzinfo else [stamp, stamp.replace(tzinfo=datetime.UTC)]
            return _NOW if any(near(each.timestamp(), _NEAR_S) for each in zoned) else match[0]
        except (ValueError, OverflowError):
            return match[0]

    if isinstance(value, str):
        return _STAMP.sub(blank, value)
    if type(value) in (int, float) and abs(value) < 1e18:
        return _NOW if near(value, _NEAR_S) or near(value / 1000, _NEAR_S) else value
    return value


def equal(first: Any, second: Any) -> bool:
    """As ==, but true is not 1."""
    return bool(first == second) and isinstance(first, bool) == isinstance(second, bool)


@dataclass(frozen=True)
class Pattern:
    fixed: Flat
    texts: dict[str, re.Pattern[str]]  # Texts in which some words vary.
    free: frozenset[str]  # Paths whose whole value, with all below it, varies.

    @classmethod
    def between(cls, first: Flat, second: Flat) -> Pattern:
        fixed, texts, free = {}, {}, set()
        for path in first.keys() | second.keys():
            one, other = first.get(path, MISSING), second.get(path, MISSING)
            if one is MISSING or other is MISSING:
                free.add(_shared_parent(path, second if other is MISSING else first))
            elif equal(one, other):
                fixed[path] = one
            elif text := _text_pattern(one, other):
                texts[path] = text
            else:
                free.add(path)
        return cls(fixed, texts, frozenset(free))

    @property
    def looseness(self) -> int:
        return len(self.texts) + 2 * len(self.free)

    def differences(self, data: Flat) -> list[str]:
        """The paths at which `data` does not fit."""
        found = []
        for path in dict.fromkeys([*data, *sorted(self.fixed), *sorted(self.texts)]):
            value = data.get(path, MISSING)
            if path in self.fixed:
                fits = equal(value, self.fixed[path])
            elif path in self.texts:
                fits = isinstance(value, str) and bool(self.texts[path].fullmatch(value))
            else:
                fits = self.is_free(path)
            if not fits:
                found.append(path)
        return found

    def is_free(self, path: str) -> bool:
        return any(free in (".", path) or path.startswith(f"{free}.") for free in self.free)


def absent(first: Flat, second: Flat, data: Flat) -> list[str]:
    """The paths at which both baselines have a value, if not the same one, and `data` has none."""
    filled = [{p for p, v in flat.items() if v not in _EMPTY} for flat in (first, second, data)]
    return sorted(filled[0] & filled[1] - filled[2])


def _shared_parent(path: str, other: Flat) -> str:
    while "." in path.strip("."):
        path = path.rpartition(".")[0]
        if any(key == path or key.startswith(f"{path}.") for key in other):
            return path
    return "."


def _text_pattern(one: Any, other: Any) -> re.Pattern[str] | None:
    if not (isinstance(one, str) and isinstance(other, str)):
        return None
    first, second = _WORDS.split(one), _WORDS.split(other)
    if len(first) != len(second) or len(first) == 1 or first[1::2] != second[1::2]:
        return None
    word = f"[^{_WORDS.pattern[2:-3]}]*+"
    parts = (re.escape(a) if a == b else word for a, b in zip(first, second, strict=True))
    return re.compile("".join(parts))
