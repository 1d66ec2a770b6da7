"""Reports the other values of each variable that chooses a mode, such as `MAIL_MODE=mock`."""

from __future__ import annotations

import enum
import re
import sys
import typing
from collections.abc import Callable
from typing import Any

from graphchaos.worker.base import patches
from graphchaos.worker.base.context import is_users
from graphchaos.worker.probes.tracked import Tracker

_PAIRS = (("true", "false"), ("1", "0"), ("yes", "no"), ("on", "off"))
_OPPOSITES = {one: other for pair in _PAIRS for one, other in (pair, pair[::-1])}
_A_WORD = re.compile(r"[A-Za-z_-]{1,20}|[01]")
_ANY_OTHER = "other"


class _Switch(str):
    """A variable's value, which tells what the agent compares it with."""

    tell: Callable[[str], object] = staticmethod(lambda _: None)

    def __eq__(self, other: object) -> bool:
        if type(other) is str and is_users(sys._getframe(1).f_code.co_filename):
            self._compared_with(other)
        return str.__eq__(self, other)

    def __ne__(self, other: object) -> bool:
        if type(other) is str and is_users(sys._getframe(1).f_code.co_filename):
            self._compared_with(other)
        return str.__ne__(self, other)

    def __hash__(self) -> int:
        # `x in {"1", "true"}` compares nothing unless the hashes match.
        if str.lower(self) in _OPPOSITES and is_users(sys._getframe(1).f_code.co_filename):
            self._compared_with(str(self))
        return str.__hash__(self)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return str, (str(self),)

    def _compared_with(self, other: str) -> None:
        is_itself = str.__eq__(self, other)
        if opposite := _OPPOSITES.get(str.lower(self)):
            self.tell(other if not is_itself and other.lower() == opposite else opposite)
        elif _A_WORD.fullmatch(other):
            self.tell(_ANY_OTHER if is_itself else other)


def _still_a_switch(real: Callable[..., str]) -> Any:
    def method(self: _Switch, *args: Any) -> _Switch:
        made = _Switch(real(self, *args))
        made.tell = self.tell
        return made

    return method


for _name in ("lower", "upper", "strip", "casefold"):
    setattr(_Switch, _name, _still_a_switch(getattr(str, _name)))


def _watched(tracker: Tracker, name: str, value: Any) -> Any:
    if type(value) is not str or not (value == "" or _A_WORD.fullmatch(value)):
        return value
    switch = _Switch(value)
    switch.tell = lambda other: tracker.tell("switch", name, other)
    return switch


def watch_variables(tracker: Tracker) -> None:
    def get(environ: Any, key: Any, default: Any = None) -> Any:
        frame = sys._getframe(1)
        reader = frame.f_back if frame.f_code.co_name == "getenv" and frame.f_back else frame
        value = real(environ, key, default)
        return _watched(tracker, key, value) if is_users(reader.f_code.co_filename) else value

    real = patches.patch("os:_Environ.get", get)


def watch_setting(tracker: Tracker, name: str, settings: Any, key: str) -> None:
    """`key` is the field of a pydantic-settings class that takes the variable `name`."""
    value, kind = vars(settings).get(key), type(settings).model_fields[key].annotation
    if isinstance(value, bool):
        others = [str(not value).lower()]
    elif isinstance(value, enum.Enum):
        others = [str(each.value) for each in type(value) if each is not value]
    elif typing.get_origin(kind) is typing.Literal:
        others = [str(each) for each in typing.get_args(kind) if each != value]
    else:
        others, vars(settings)[key] = [], _watched(tracker, name, value)
    for other in others:
        tracker.tell("switch", name, other)
