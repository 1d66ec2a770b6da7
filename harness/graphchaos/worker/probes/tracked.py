"""Stand-ins for guessed data, which report how the agent uses them.

Each knows its place: a root, then keys, with 0 for any item of a list. A stand-in that is used as
something else plays along, so that one run shows the whole shape.
"""

from __future__ import annotations

import enum
import operator
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

from graphchaos.formats.protocol import Noted
from graphchaos.worker.base.channel import Channel
from graphchaos.worker.base.context import is_users

Place = tuple[Any, ...]
# These carry data about without needing anything of it.
_CARRIERS = frozenset(
    """graphchaos langgraph langchain_core langsmith pydantic httpx httpx2 requests urllib3 aiohttp
    yarl openai anthropic sqlalchemy psycopg redis jinja2""".split()  # noqa: SIM905
)
# To supply one of these would report an error, or another page.
_BETTER_ABSENT = re.compile(r"(?i)(err(or)?s?|fault|next|cursor|has_?more|more)(_.*)?|.*_token")


class Tracker:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._told: set[str] = set()
        self._made: dict[str, Any] = {}  # By the repr of its value.
        self.unpacked: list[Place] = []  # The place of the mapping that was last spread with `**`.

    def tell(self, what: str, *details: Any) -> bool:
        """Returns whether it was news."""
        if (text := repr((what, details))) in self._told:
            return False
        self._told.add(text)
        self._channel.send(Noted(what, details))
        return True

    def track(self, value: Any, place: Place) -> Any:
        made: Any
        if isinstance(value, enum.Enum):
            return value
        if isinstance(value, dict):
            made = Mapping({key: self.track(item, (*place, key)) for key, item in value.items()})
        elif isinstance(value, list):
            made = Items(self.track(item, (*place, 0)) for item in value)
        elif isinstance(value, str):
            made = TrackedText(value)
        elif type(value) is int:
            made = Number(value)
        else:
            return value
        made.place, made.tracker = place, self
        self._made.setdefault(repr(value), made)
        return made

    def recall(self, value: Any) -> Any:
        """Returns the stand-in for a value that has been through a checkpoint, if it had one."""
        is_plain = type(value) in (dict, list, str, int) and value
        return self._made.get(repr(value), value) if is_plain else value


def _used(stand_in: _Tracked, how: str, detail: Any = None, *, depth: int = 2) -> bool:
    """False if the caller is not the agent, and so should get the plain behaviour."""
    caller = sys._getframe(depth)
    package = caller.f_globals.get("__name__", "").partition(".")[0]
    if package in _CARRIERS or package in sys.stdlib_module_names:
        return False
    stand_in.tracker.tell("used", stand_in.place, how, detail)
    stand_in.tracker.tell("user", stand_in.place, is_users(caller.f_code.co_filename))
    return True


def _blank(parent: _Tracked, key: str | int) -> Any:
    blank = TrackedText("1")
    blank.place, blank.tracker = (*parent.place, key), parent.tracker
    return blank


class _Tracked:
    place: Place = ()
    # A library may copy a stand-in by calling its class, and nobody listens to that copy.
    tracker = Tracker(Channel())

    def plain(self) -> Any:
        raise NotImplementedError

    def __reduce_ex__(self, protocol: Any) -> Any:
        value = self.plain()
        return type(value), (value,)

    def __deepcopy__(self, memo: Any) -> Any:
        return self.tracker.track(self.plain(), self.place)

    def _maybe(self, key: Any, default: Any = None) -> Any:
        wanted = isinstance(key, str) and not _BETTER_ABSENT.fullmatch(key)
        sample = default if isinstance(default, str | int | float) else type(default).__name__
        if wanted and _used(self, "may have", (str(key), sample), depth=3):
            return _blank(self, key)
        return default


class Mapping(_Tracked, dict[Any, Any]):
    def plain(self) -> Any:
        return dict(dict.items(self))

    def __missing__(self, key: Any) -> Any:
        if type(key) is str and _used(self, "has", key):
            return _blank(self, key)
        if isinstance(key, int | slice) and not len(self) and _used(self, "list"):
            return _blank(self, 0)
        raise KeyError(key)

    def get(self, key: Any, default: Any = None) -> Any:
        return self[key] if dict.__contains__(self, key) else self._maybe(key, default)

    def __contains__(self, key: Any) -> bool:
        return dict.__contains__(self, key) or self._maybe(key) is not None

    def __iter__(self) -> Iterator[Any]:
        if not len(self) and _used(self, "list"):
            return iter([_blank(self, 0)])
        return dict.__iter__(self)

    def keys(self) -> Any:
        self.tracker.unpacked[:] = [self.place]
        return dict.keys(self)

    def __bool__(self) -> bool:
        _used(self, "truth")
        return len(self) > 0


class Items(_Tracked, list[Any]):
    def plain(self) -> Any:
        return list.copy(self)

    def __getitem__(self, key: Any) -> Any:
        if type(key) is str and _used(self, "has", key):
            return _blank(self, key)
        return list.__getitem__(self, key)

    def __getattr__(self, name: str) -> Any:
        if name in ("get", "items", "keys", "values") and _used(self, "mapping"):
            return getattr(self.tracker.track({}, self.place), name)
        raise AttributeError(name)

    def __iter__(self) -> Iterator[Any]:
        _used(self, "list")
        return list.__iter__(self)

    def __bool__(self) -> bool:
        _used(self, "truth")
        return len(self) > 0


class Number(_Tracked, int):
    def plain(self) -> Any:
        return int.__int__(self)

    __hash__ = int.__hash__


class TrackedText(_Tracked, str):
    def plain(self) -> Any:
        return str.__str__(self)

    def __getitem__(self, key: Any) -> Any:
        if type(key) is str and _used(self, "has", key):
            return _blank(self, key)
        if isinstance(key, int) and _used(self, "list"):
            return _blank(self, 0)
        return self.tracker.track(str.__getitem__(self, key), self.place)

    __getattr__ = Items.__getattr__

    def __setitem__(self, key: Any, value: Any) -> None:
        if not _used(self, "mapping" if isinstance(key, str) else "list"):
            raise TypeError("'str' object does not support item assignment")

    def __iter__(self) -> Iterator[Any]:
        if _used(self, "list"):
            return iter([_blank(self, 0)])
        return str.__iter__(self)

    def __bool__(self) -> bool:
        _used(self, "truth")
        return len(self) > 0

    def __contains__(self, part: Any) -> bool:
        _used(self, "equals", str(part))
        return str.__contains__(self, part)

    def startswith(self, start: Any, *bounds: Any) -> bool:
        _used(self, "equals", str(start[0] if isinstance(start, tuple) else start))
        return str.startswith(self, start, *bounds)

    def __hash__(self) -> int:
        # `x in {"a", "b"}` compares nothing unless the hashes match.
        sets = (each for each in sys._getframe(1).f_code.co_consts if isinstance(each, frozenset))
        for literal in sorted(item for each in sets for item in each if isinstance(item, str)):
            _used(self, "equals", literal)
        return str.__hash__(self)

    def __int__(self) -> int:
        _used(self, "number")
        return 1

    def __float__(self) -> float:
        _used(self, "number")
        return 1.0

    def __format__(self, spec: str) -> str:
        if spec.endswith(tuple("df%,")) and _used(self, "number"):
            return format(1, spec)
        return str.__format__(self, spec)


def _comparing(compare: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def method(self: Any, other: Any) -> Any:
        if type(other) in (int, float) and _used(self, "bound", other):
            return compare(self.plain() if isinstance(self, Number) else 1, other)
        if type(other) in (str, bool) and compare in (operator.eq, operator.ne):
            _used(self, "equals", other)
        return compare(self.plain(), other)

    return method


def _calculating(calculate: Callable[[Any, Any], Any], *, flipped: bool) -> Any:
    def method(self: TrackedText, other: Any) -> Any:
        is_number = isinstance(other, int | float) or calculate is not operator.add
        value = 1 if is_number and _used(self, "number") else self.plain()
        return calculate(other, value) if flipped else calculate(value, other)

    return method


def _keeping_place(real: Callable[..., str]) -> Any:
    return lambda self, *args: self.tracker.track(real(self, *args), self.place)


for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    for _kind in (TrackedText, Number):
        setattr(_kind, f"__{_name}__", _comparing(getattr(operator, _name)))
for _name in ("add", "sub", "mul", "truediv", "floordiv"):
    setattr(TrackedText, f"__{_name}__", _calculating(getattr(operator, _name), flipped=False))
    setattr(TrackedText, f"__r{_name}__", _calculating(getattr(operator, _name), flipped=True))
for _name in ("lower", "upper", "strip", "casefold"):
    setattr(TrackedText, _name, _keeping_place(getattr(str, _name)))
