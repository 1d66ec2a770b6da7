"""A trial's list of events, and its JSON Lines file."""

from __future__ import annotations

import dataclasses
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

from graphchaos.common.errors import UsageError
from graphchaos.history import strict_json
from graphchaos.history.events import EVENT_TYPES, Event, PointReached

E = TypeVar("E", bound=Event)


class History:
    """Events in the order of their times."""

    def __init__(self, events: Iterable[Event]) -> None:
        self.events = sorted(events, key=lambda event: event.t)
        self._by_type: dict[type[Event], list[Event]] = defaultdict(list)
        for event in self.events:
            self._by_type[type(event)].append(event)

    def __iter__(self) -> Iterator[Event]:
        return iter(self.events)

    def __len__(self) -> int:
        return len(self.events)

    def of(self, kind: type[E]) -> list[E]:
        return cast(list[E], self._by_type.get(kind, []))

    def to_jsonl(self) -> str:
        return "".join(
            strict_json.dumps({"type": event.type} | vars(event), separators=(",", ":")) + "\n"
            for event in self.events
        )

    @classmethod
    def read(cls, file: Path) -> History:
        try:
            lines = file.read_bytes().splitlines()
        except OSError as error:
            raise UsageError(f"{file}: cannot be read: {error.strerror}") from None
        events = []
        for number, line in enumerate(lines, 1):
            try:
                event = _event(json.loads(line))
            except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
                raise UsageError(f"{file}:{number}: not an event: {error!r}") from None
            events.append(event)
        return cls(events)


def arrivals_at(point: str, history: History) -> list[PointReached]:
    """`point` is as a fault names it, so it may have a `*`."""
    return [each for each in history.of(PointReached) if point in each.at.names]


def _event(saved: dict[str, Any]) -> Event:
    """What a later version has added is ignored. Its events keep their lines, for evidence."""
    name = saved["type"]
    if not isinstance(name, str):
        raise TypeError("its type is not text")
    kind = EVENT_TYPES.get(name, Event)
    event = kind(**{f.name: saved[f.name] for f in dataclasses.fields(kind) if f.name in saved})
    event.t = float(saved["t"] if kind is Event else event.t)
    if kind is Event:
        vars(event)["type"] = name
    return event
