"""Turns the rows that came and went into effects, free of the numbers that sequences gave them."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from graphchaos.services.postgres.schema import Ignored, Table
from graphchaos.services.relayed import Effects, exact_json
from graphchaos.trial.stores.changes import NetChanges
from graphchaos_fakes import Request

Row = dict[str, Any]
_DEEPEST_PARENT = 3


@dataclass
class Written:
    text: str  # The row, as JSON.
    request: Request | None
    order: int


@dataclass
class Contents:
    """One table. A row of the start is known by its place, and a later one by its writer too."""

    table: Table
    start: dict[str, str]  # All trials share this.
    gone: dict[str, Written] = field(default_factory=dict)  # Of `start`.
    new: dict[str, Written] = field(default_factory=dict)
    rewritten: bool = False  # The places of `start` no longer hold.


class EndState:
    def __init__(self, contents: dict[str, Contents], ignored: Ignored, given: list[range]) -> None:
        """`given` are the numbers that each sequence has given, where no column's default did."""
        for each in contents.values():
            if len(key := each.table.key) == 1 and key[0] in each.table.integers:
                ids = [exact_json(row.text).get(key[0]) for row in each.new.values()]
                if any(number in numbers for numbers in given for number in ids):
                    each.table = replace(each.table, serials=each.table.serials | {key[0]})
        self._contents, self._ignored = contents, ignored
        self._hidden = {name: ignored.columns(each.table) for name, each in contents.items()}
        self._made: dict[tuple[str, str], dict[str, Row]] = {}

    def effects(self) -> Effects:
        changes = NetChanges("row")
        for written, table, is_new in sorted(self._writes(), key=lambda w: (w[0].order, w[2])):
            row = exact_json(written.text)
            item = self._item(table, row, _DEEPEST_PARENT)
            if table.key:
                key = json.dumps([row.get(column) for column in table.key])
                before, after = (None, item) if is_new else (item, None)
                serials = [row[c] for c in sorted(table.serials) if c in row and c not in item]
                changes.put(table.name, key, before, after, written.request, serials=serials)
            else:
                (changes.add if is_new else changes.remove)(table.name, item, written.request)
        return changes.effects()

    def _writes(self) -> Iterator[tuple[Written, Table, bool]]:
        for contents in self._contents.values():
            if not self._ignored.table(contents.table):
                yield from ((each, contents.table, False) for each in contents.gone.values())
                yield from ((each, contents.table, True) for each in contents.new.values())

    def _item(self, table: Table, row: Row, depth: int) -> Row:
        item = {}
        for column in (*table.columns, *sorted(row.keys() - set(table.columns))):
            if column not in row or column in self._hidden[table.sql]:
                continue
            value = row[column]
            if parent := self._parent(table, column, value, _DEEPEST_PARENT):
                item[column] = self._item(*parent, depth - 1) if depth else "a new row"
                if self._ignored.table(parent[0]):
                    item[column] = "a new row"
            elif column not in table.serials or not self._made_row(table.sql, column, value):
                item[column] = value
        return item

    def _parent(self, table: Table, column: str, value: Any, hops: int) -> tuple[Table, Row] | None:
        """The row that it points at, if a sequence numbered that row during the trial."""
        name, key = table.references.get(column, ("", ""))
        if name not in self._contents or not hops:
            return None
        parent = self._contents[name].table
        if key not in parent.serials:  # Its key may itself be a reference.
            return self._parent(parent, key, value, hops - 1)
        row = self._made_row(name, key, value)
        return (parent, row) if row else None

    def _made_row(self, name: str, column: str, value: Any) -> Row | None:
        """A row of the start keeps its number through any update, so that is left in."""
        if (name, column) not in self._made:
            contents = self._contents[name]
            old = {repr(exact_json(each.text).get(column)) for each in contents.gone.values()}
            rows = (exact_json(each.text) for each in contents.new.values())
            numbered = {repr(row[column]): row for row in rows if row.get(column) is not None}
            self._made[name, column] = {n: row for n, row in numbered.items() if n not in old}
        return self._made[name, column].get(repr(value))
