"""The agent's values as plain JSON data, so that the harness never imports its classes."""

from __future__ import annotations

import dataclasses
import datetime
import enum
import json
import math
import re
from collections import UserList, deque
from collections.abc import Mapping, Sequence
from typing import Any

from graphchaos.formats import limits
from graphchaos.history.cuts import MARK_CHARS, cut

_DEEPEST = 40
_LARGEST_BITS = 1000  # Of a number. A JSON reader may refuse what no float can hold.
_DIGESTED_VALUES = 2_000_000  # Of those that are cut. There must be a bound: a state can be cyclic.
# How much of each text is kept: the first of these with which the state fits. They are few, so
# that states of about one size are cut alike.
_KEPT_CHARS = (limits.STATE_CHARS // 2, 100_000, 2000, 0)
# Where the Functional API puts what a task or an entrypoint returns.
_RETURN_CHANNELS = ("__return__", "__end__", "__previous__")


def plain(value: Any) -> Any:
    converter = _Converter(limits.STATE_VALUES, _Converter(_DIGESTED_VALUES))
    data = converter.convert(value, 0)
    lengths = converter.lengths
    if sum(lengths) <= limits.STATE_CHARS:
        return data
    fitting = (n for n in _KEPT_CHARS if sum(min(n, k) for k in lengths) <= limits.STATE_CHARS)
    return _with_texts_cut(data, next(fitting))


def _with_texts_cut(data: Any, keep: int) -> Any:
    if isinstance(data, dict):
        return {_with_texts_cut(k, keep): _with_texts_cut(v, keep) for k, v in data.items()}
    if isinstance(data, list):
        return [_with_texts_cut(item, keep) for item in data]
    return _shortened(data, keep) if isinstance(data, str) else data


def _shortened(text: str, keep: int) -> str:
    return text if len(text) <= keep + MARK_CHARS else cut(text, keep)


def as_state(channel: str, value: Any) -> Any:
    """One of a task's writes, in the shape that paths into state expect."""
    return value if channel in _RETURN_CHANNELS else {channel: value}


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {_text(error, str)[: limits.SAVED_BODY_CHARS]}".rstrip(": ")


def _text(value: object, render: Any = repr) -> str:
    try:
        return str(render(value))
    except Exception:
        return f"<{type(value).__name__}>"


class _Converter:
    def __init__(self, values: int, overflow: _Converter | None = None) -> None:
        self.lengths: list[int] = []  # Of its texts.
        self._most = self._left = values
        self._overflow = overflow  # Converts what is cut, for its digest.

    def convert(self, value: Any, depth: int) -> Any:
        data = self._convert(value, depth)
        return self._counted(data) if isinstance(data, str) else data

    def _counted(self, text: str) -> str:
        self.lengths.append(len(text))
        return text

    def _cut(self, value: Any) -> str:
        return cut(json.dumps(self._overflow.convert(value, 0))) if self._overflow else ""

    def _convert(self, value: Any, depth: int) -> Any:
        self._left -= 1
        if isinstance(value, enum.Enum):
            value = value.value
        if type(value) is int and value.bit_length() > _LARGEST_BITS:
            return hex(value)
        if value is None or type(value) in (bool, int, str):
            return value
        if isinstance(value, float):
            return float(value) if math.isfinite(value) else str(value)
        if isinstance(value, datetime.date | datetime.time):
            return value.isoformat()
        if isinstance(value, str | bytes | bytearray):
            return "".join(value) if isinstance(value, str) else repr(bytes(value))
        too_long = isinstance(value, list | tuple | set | dict | deque) and len(value) > self._most
        if depth > _DEEPEST or self._left < 0 or too_long:
            return self._cut(value)
        if isinstance(value, set | frozenset):
            value = sorted(value, key=_text)
        elif dataclasses.is_dataclass(value) and not isinstance(value, type):
            value = {f.name: getattr(value, f.name, None) for f in dataclasses.fields(value)}
        elif hasattr(type(value), "model_fields"):
            value = dict(value)
        if isinstance(value, Mapping):
            items = list(value.items())
            return {self._counted(_text(k, str)): self.convert(v, depth + 1) for k, v in items}
        if isinstance(value, Sequence | deque | UserList) and not isinstance(value, range):
            return [self.convert(item, depth + 1) for item in list(value)]
        # An address would make every run look different.
        return _shortened(
            re.sub(r" at 0x[0-9a-f]+", "", _text(value, str)), limits.SAVED_BODY_CHARS
        )
