"""Looks through what the agent's modules hold, for values that are true only of their template."""

from __future__ import annotations

import datetime
import gc
import os
import re
import time
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import PurePath
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

_MOST_VALUES = 500_000
_WEEK_S = 7 * 86400  # A deadline further off does not pass during a run.
_CONTAINERS = (dict, list, tuple, set, frozenset, deque, FunctionType)
_SCALARS = (str, int, float, datetime.datetime, PurePath)
_TIME_OF_DAY = re.compile(r"(?<!\d)(?:\d{8})?(\d\d)[:.-]?(\d\d)[:.-]?(\d\d)|(?<!\d)(\d{10})")


def _is_opaque(kind: type) -> bool:
    """A patched function leads to the worker's own state, which each fork sets anew."""
    is_ours = str(vars(kind).get("__module__")).startswith("graphchaos.")
    return is_ours or issubclass(kind, ModuleType | CodeType | FrameType)


class Holdings:
    def __init__(self, modules: dict[str, ModuleType]) -> None:
        self._modules = modules
        self._names_used: set[str] = set()
        # A global's name, a value that it leads to, and whether the agent's own object holds it.
        self._values = list(self._walk())

    def _walk(self) -> Iterator[tuple[str, Any, bool]]:
        seen = {id(vars(module)) for module in self._modules.values()}
        ahead = deque(
            (name, value, True)
            for module in self._modules.values()
            for name, value in vars(module).items()
            if not name.startswith("__")
        )
        for _ in range(_MOST_VALUES):
            if not ahead:
                return
            name, value, is_own = ahead.popleft()
            kind = type(value)
            if issubclass(kind, _SCALARS):
                yield name, value, is_own
            elif id(value) not in seen and not _is_opaque(kind):
                seen.add(id(value))
                is_own &= issubclass(kind, (type, *_CONTAINERS)) or self._defines(kind)
                is_own |= self._defines(kind)
                ahead.extend((name, part, is_own) for part in self._parts(value))

    def _defines(self, kind: Any) -> bool:
        return vars(kind).get("__module__") in self._modules if isinstance(kind, type) else False

    def _parts(self, value: Any) -> list[Any]:
        if type(value) is FunctionType:
            if value.__globals__.get("__name__") in self._modules:
                self._note_names(value.__code__)
            cells = gc.get_referents(*value.__closure__ or ())
            return [
                *cells,
                value.__defaults__,
                value.__kwdefaults__,
                vars(value).get("__wrapped__"),
            ]
        if issubclass(type(value), type):
            return list(vars(value).values()) if self._defines(value) else []
        return gc.get_referents(value)[:_MOST_VALUES]

    def _note_names(self, code: CodeType) -> None:
        self._names_used.update(code.co_names)
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                self._note_names(constant)

    def time_read(self, began: float, began_monotonic: float) -> str | None:
        """The global that holds a reading of the clock since then, if anything can still use it."""
        now, monotonic = time.time(), time.monotonic()
        seconds = range(int(began), int(now) + 1)
        moments = {tuple(at(s)[3:6]) for s in seconds for at in (time.localtime, time.gmtime)}

        def is_time(value: Any) -> bool:
            if isinstance(value, str):
                return any(
                    int(epoch) in seconds if epoch else tuple(map(int, parts)) in moments
                    for *parts, epoch in _TIME_OF_DAY.findall(value[:10_000])
                )
            if isinstance(value, datetime.datetime):
                days = value.toordinal() - datetime.date.today().toordinal()
                return abs(days) <= 7 and bool(value.microsecond or value.second)
            if isinstance(value, PurePath):
                return is_time(value.name)
            if isinstance(value, float) and began_monotonic <= value <= monotonic + _WEEK_S:
                return len(repr(value)) > 12  # Nobody types so many digits.
            return any(seconds[0] * n <= value <= (now + _WEEK_S) * n for n in (1, 10**3, 10**9))

        for name, value, is_own in self._values:
            if is_own and is_time(value):
                is_global = any(vars(m).get(name) is value for m in self._modules.values())
                if name in self._names_used or not is_global:
                    return name
        return None

    def process_id(self) -> str | None:
        id = os.getpid()
        number = re.compile(rf"(?<!\d){id}(?!\d)")
        return self._find(
            lambda v: number.search(str(v)) if isinstance(v, str | PurePath) else v == id
        )

    def path(self, moves: Callable[[str], bool]) -> str | None:
        def is_one(value: Any) -> bool:
            text = str(value) if isinstance(value, str | PurePath) else ""
            return not text.endswith(".py") and moves(text)

        return self._find(is_one)

    def text(self, part: str) -> str | None:
        return self._find(lambda value: isinstance(value, str | PurePath) and part in str(value))

    def _find(self, matches: Callable[[Any], Any]) -> str | None:
        return next((name for name, value, _ in self._values if matches(value)), None)
