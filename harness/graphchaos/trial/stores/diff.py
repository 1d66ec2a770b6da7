"""The one diff of all stores: the items that came and went between two snapshots."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from graphchaos.plugin.stores import Snapshot
from graphchaos_fakes import Request

Counted = Counter[tuple[str, str]]  # By collection and item, as JSON.


class Difference(NamedTuple):
    collection: str
    is_new: bool  # Else it is in the start alone.
    text: str
    twin: int = 0  # Tells equal items apart.

    @property
    def item(self) -> dict[str, Any]:
        return dict(json.loads(self.text))

    @property
    def verb(self) -> str:
        return "added to" if self.is_new else "removed from"


def counted(snapshot: Snapshot) -> Counted:
    """A value that JSON lacks, such as a date, stands as its text."""
    return Counter((name, _text(item)) for name, items in snapshot.items() for item in items)


def _text(item: Mapping[str, Any]) -> str:
    return json.dumps(dict(item), default=str)


def diff(before: Counted, after: Counted) -> list[Difference]:
    return [
        Difference(collection, is_new, text, twin)
        for is_new, items in ((False, before - after), (True, after - before))
        for (collection, text), count in items.items()
        for twin in range(count)
    ]


class Authors:
    """For each of a file's differences, the request after which it was first seen."""

    def __init__(self) -> None:
        self._seen: dict[Difference, Request | None] = {}
        self.unseen: list[Request] = []  # Writes after which nobody looked.

    def update(
        self, now: Iterable[Difference], by: Request | None, only: Iterable[str] | None = None
    ) -> bool:
        """Returns whether anything differs from the last look. `only` limits the collections."""
        before, found = self._seen, dict.fromkeys(now, by)
        unread = {each for each in before if only is not None and each.collection not in only}
        self._seen = {each: who for each, who in before.items() if each in found or each in unread}
        self._seen |= {each: who for each, who in found.items() if each not in before}
        return self._seen.keys() != before.keys()

    def __iter__(self) -> Iterator[tuple[Difference, Request | None]]:
        """Equal items that nobody saw being written are taken to be from successive writes."""
        counts = Counter(each[:3] for each in self._seen)
        for each, by in self._seen.items():
            from_the_end = min(counts[each[:3]] - each.twin, len(self.unseen))
            yield each, by or (self.unseen[-from_the_end] if self.unseen else None)
