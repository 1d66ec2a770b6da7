"""Sums what becomes of each key into effects: values, fields, members, items and entries."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from graphchaos.history.secret_names import is_secret_field
from graphchaos.services.relayed import Effects, exact_json, readable
from graphchaos.trial.stores.changes import NetChanges
from graphchaos_fakes import Request

# What LangGraph's savers and stores keep. Each has more parts than an agent's own key is likely to.
_LANGGRAPHS = re.compile(
    r"(checkpoint|writes|thread):\{.*\}:.*|(checkpoint|writes):.*:.*:[0-9a-f-]{36}(:.*)?"
    r"|(checkpoint_(write|blob|latest)|write_keys_zset):.*:.*"
    r"|store(_vectors)?:([0-9A-Z]{26}|[0-9a-f]{32})|langgraph:.*/.*",
    re.DOTALL,
)
_FAMILY = re.compile(r"(?![a-fA-F]{8}-)[A-Za-z]+(?:_[A-Za-z]+)*(?=$|[\W_])")


class Value(NamedTuple):
    type: str  # As TYPE says it.
    data: Any  # As the command that reads all of that type gives it.
    expires: bool


def family(key: str) -> str:
    """Its first word. The rest may hold an id, which another run would not have."""
    word = _FAMILY.match(key)
    return key if word and word[0] == key else f"{word[0]}:…" if word else "…"


class Keys:
    def __init__(self, ignore: Sequence[str]) -> None:
        self._expiring: set[tuple[int, bytes]] = set()
        self._ignore = ignore
        self._changes = NetChanges("value")
        self._parts: dict[tuple[int, bytes], dict[Hashable, Any]] = {}

    @property
    def known(self) -> set[tuple[int, bytes]]:
        return set(self._parts)

    def judges(self, key: bytes) -> bool:
        name = readable(key)
        ignored = any(fnmatchcase(name, glob) for glob in self._ignore)
        return not ignored and not _LANGGRAPHS.fullmatch(name)

    def update(
        self, db: int, key: bytes, value: Value | None, request: Request | None, *, is_named: bool
    ) -> bool:
        """True if something that is judged differs. `is_named`: the request wrote to this key."""
        if value is None and (db, key) in self._expiring and not is_named:
            return False  # What has expired was written all the same.
        (self._expiring.add if value and value.expires else self._expiring.discard)((db, key))
        before, after = self._parts.pop((db, key), {}), self._split(key, value) if value else {}
        if after:
            self._parts[db, key] = after
        name = readable(key)
        place = {"key": name} | ({"db": db} if db else {})
        for part in before.keys() - after.keys():
            self._changes.put(family(name), (db, key, part), None, None, request)
        # A cache, a lock, a counter or a window of times. What a list or a hash holds is data.
        is_passing = bool(value and value.expires and value.type in ("string", "zset"))
        for part, content in after.items():
            if part not in before or before[part] != content:
                item = place | _item(name, part, content)
                self._changes.put(family(name), (db, key, part), None, item, request)
            # Another command may set the expiry afterwards.
            self._changes.mark(family(name), (db, key, part), expires=is_passing)
        return before != after

    def _split(self, key: bytes, value: Value) -> dict[Hashable, Any]:
        data = value.data
        match value.type:
            case "string":
                return {("value",): data}
            case "hash" | "zset":
                kind = "field" if value.type == "hash" else "score"
                return {(kind, name): content for name, content in _pairs(data)}
            case "set":
                return {("member", member): member for member in sorted(data)}
            case "list":
                seen: Counter[bytes] = Counter()
                items: dict[Hashable, Any] = {}
                for item in data:
                    seen[item] += 1
                    items["item", item, seen[item]] = item
                return items
            case "stream":
                return {("entry", id): fields for id, fields in data}
        return {("value",): data}

    def published(self, channel: bytes, message: bytes, request: Request) -> None:
        name = readable(channel)
        self._changes.add(family(name), {"channel": name, "message": _data(message)}, request)

    def effects(self) -> Effects:
        return self._changes.effects()


def _item(key: str, part: Any, content: Any) -> dict[str, Any]:
    match part:
        case ("entry", _):  # Its id is made from the clock.
            return {"entry": {readable(name): _data(value) for name, value in _pairs(content)}}
        case ("score", member):
            return {"member": _data(member), "score": _score(content)}
        case ("field", name):
            return {"field": readable(name), _label(readable(name), "value"): _data(content)}
    return {_label(key, part[0]): _data(content)}


def _score(text: bytes) -> float:
    """Redis may spell one with more digits than it has."""
    return int(score) if (score := float(text)).is_integer() else score


def _label(name: str, usual: str) -> str:
    """A history hides a secret by the name that it is under."""
    return next((word for word in re.split("[:/]", name) if is_secret_field(word)), usual)


def _pairs(flat: list[bytes]) -> list[tuple[bytes, bytes]]:
    return list(zip(flat[::2], flat[1::2], strict=True))


def _data(value: bytes) -> Any:
    text = readable(value)
    if re.fullmatch(r"[\[{].*|-?\d{1,19}(\.\d+)?", text, re.DOTALL):
        with suppress(ValueError, RecursionError):
            return exact_json(text)
    return text
