"""A trial's list of events, and its JSON Lines file."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar, cast

from graphchaos.errors import UsageError
from graphchaos.history.events import EVENT_TYPES, Event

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
            json.dumps({"type": event.type} | vars(event), separators=(",", ":")) + "\n"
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
                fields = json.loads(line)
                event = EVENT_TYPES[fields.pop("type")](**fields)
                event.t = float(event.t)
            except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
                raise UsageError(f"{file}:{number}: not an event: {error!r}") from None
            events.append(event)
        return cls(events)
