"""Sums a store's changes into what differs between its start and its end."""

from __future__ import annotations

import itertools
import json
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any

from graphchaos_fakes import Effect, Request


@dataclass
class _Change:
    collection: str
    key: Hashable
    before: dict[str, Any] | None
    after: dict[str, Any] | None
    request: Request | None
    marks: dict[str, Any] = field(default_factory=dict)  # More fields of its `Effect`.


class NetChanges:
    """An item is a row, a line or a value, as JSON data, less what is ignored."""

    def __init__(self, noun: str) -> None:
        self._noun = noun
        self._numbers = itertools.count()
        self._changes: dict[Hashable, _Change] = {}  # In the order of their last writes.
        self._unkeyed: dict[tuple[str, str, bool], list[int]] = defaultdict(list)

    def put(
        self,
        collection: str,
        key: Hashable,
        before: dict[str, Any] | None,
        after: dict[str, Any] | None,
        request: Request | None,
        **marks: Any,
    ) -> None:
        """For an item with a key. `before` is None if it is new, and `after` if it is gone."""
        earlier = self._changes.pop((collection, key), None)
        before = earlier.before if earlier else before
        change = _Change(collection, key, before, after, request, marks)
        if change.before != after:
            self._changes[collection, key] = change

    def mark(self, collection: str, key: Hashable, **marks: Any) -> None:
        """For an item with a key, if that has changed."""
        if change := self._changes.get((collection, key)):
            change.marks |= marks

    def add(self, collection: str, item: dict[str, Any], request: Request | None) -> None:
        """For an item with no key, of which there may be many alike."""
        self._count(_Change(collection, None, None, item, request))

    def remove(self, collection: str, item: dict[str, Any], request: Request | None) -> None:
        self._count(_Change(collection, None, item, None, request))

    def _count(self, change: _Change) -> None:
        is_added = change.after is not None
        text = json.dumps(change.after if is_added else change.before, sort_keys=True)
        if opposites := self._unkeyed[change.collection, text, not is_added]:
            del self._changes[opposites.pop()]
        else:
            self._changes[number := next(self._numbers)] = change
            self._unkeyed[change.collection, text, is_added].append(number)

    def effects(self) -> Iterator[tuple[Request | None, Effect]]:
        for change in self._changes.values():
            item = change.before if change.after is None else change.after
            assert item is not None
            did = "removed from" if change.after is None else "changed in"
            did = "added to" if change.before is None else did
            operation, subject = f"{self._noun} {did} {change.collection}", change.collection
            subject = " " + subject.replace("…", "*")
            yield (
                change.request,
                Effect(operation, item, item, subject=subject, **change.marks),
            )
