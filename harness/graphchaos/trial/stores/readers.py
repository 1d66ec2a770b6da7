"""Reads one changed file by what it is: rows, JSON values, lines, or bytes that we cannot read."""

from __future__ import annotations

import hashlib
import json
import os
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from graphchaos.plugin.stores import Snapshot
from graphchaos.trial.stores.diff import Authors, Counted, Difference, counted, diff
from graphchaos.trial.stores.sqlite_rows import RowComparison, SqliteTable, net_changes
from graphchaos_fakes import Effect, Request

_MOST_ITEMS = 1000  # A file in which more differ is compared as a whole.
_MOST_TEXT_BYTES = 32 * 1024 * 1024
_LARGE_BYTES = 2 * 1024 * 1024  # Past it, a look reads only the tables that the commit named.
_SQLITE_HEADER = b"SQLite format 3\0"

Effects = Iterator[tuple[Request | None, Effect]]


@dataclass
class Reader:
    start: Path
    now: Path
    name: str  # As an effect shows it.
    group: str  # What its effects are said to be in. It is the same in every run.
    subject: str  # Its path from the root.
    authors: Authors = field(default_factory=Authors)

    def look(self, by: Request | None, tables: dict[str, list[str]]) -> bool:
        """Returns whether it differs from the last look. `tables` are those that `by` names."""
        raise NotImplementedError

    def effects(self) -> Effects:
        raise NotImplementedError


def is_sqlite(file: Path) -> bool:
    if file.is_symlink() or not file.is_file():
        return False
    with file.open("rb") as opened:
        return opened.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER


@dataclass
class DatabaseContent(Reader):
    ignore: Sequence[str] = ()
    _tables: dict[str, SqliteTable] = field(default_factory=dict)
    # By table, the columns that inserts have named.
    _stated: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))

    def look(self, by: Request | None, tables: dict[str, list[str]]) -> bool:
        for table, columns in tables.items():
            self._stated[table].update(columns)
        size = max(
            (file.stat().st_size for file in (self.start, self.now) if file.exists()), default=0
        )
        only = tables if tables and size > _LARGE_BYTES else None
        try:
            with closing(RowComparison(self.start, self.now, self.ignore)) as comparison:
                self._tables = comparison.tables
                before, after = comparison.differing_rows(sorted(only or self._tables))
        except sqlite3.Error:
            if by is None:
                raise
            return True  # Another writer has it locked. The last look will see its rows.
        return self.authors.update(diff(counted(before), counted(after)), by, only)

    def effects(self) -> Effects:
        rows = [(row, by) for row, by in self.authors if row.collection in self._tables]
        where = f" in {self.group}" if self.group else ""
        for by, effect in net_changes(self._tables, rows, self._stated).effects():
            subject = self.subject + effect.subject if self.group else effect.subject
            yield by, replace(effect, operation=effect.operation + where, subject=subject)


@dataclass
class Snapshots(Reader):
    """A plug-in's store. The agent may have it locked, so it is read only at the end."""

    before: Counted = field(default_factory=Counted)
    snapshot: Callable[[Path], Snapshot | None] = lambda _: None

    def look(self, by: Request | None, tables: dict[str, list[str]]) -> bool:
        if by:
            self.authors.unseen.append(by)
            return True
        return self.authors.update(diff(self.before, counted(self.snapshot(self.now) or {})), None)

    def effects(self) -> Effects:
        for each, by in self.authors:
            operation = f"item {each.verb} {each.collection}"
            yield by, Effect(operation, each.item, each.item, subject=f" {each.collection}")


class PlainFile(Reader):
    _is_opaque = False

    def look(self, by: Request | None, tables: dict[str, list[str]]) -> bool:
        self._is_opaque = False
        return self.authors.update(self._differences(), by)

    def effects(self) -> Effects:
        for each, by in self.authors:
            item = {"file": self.name, **each.item}
            is_changed = each.collection == "file" and each.is_new and os.path.lexists(self.start)
            operation = (
                f"{each.collection} {'changed in' if is_changed else each.verb} {self.group}"
            )
            yield by, Effect(operation, item, item, opaque=self._is_opaque, subject=self.subject)

    def _differences(self) -> list[Difference]:
        start, now = self.start, self.now
        if now.is_symlink():
            is_same = start.is_symlink() and os.readlink(start) == os.readlink(now)
            return [] if is_same else [_whole("link", to=os.readlink(now))]
        if now.is_dir():  # Its files speak for it, unless it has none.
            return [] if start.is_dir() or any(now.iterdir()) else [_whole("folder")]
        if not now.exists():
            if not os.path.lexists(start) or (_is_folder(start) and any(start.iterdir())):
                return []
            return [Difference("folder" if _is_folder(start) else "file", False, "{}")]
        if not now.is_file():
            return []
        was_a_file = start.is_file() and not start.is_symlink()
        if was_a_file and _digest(start) == _digest(now):
            return []
        before, after = _text(start) if was_a_file else "", _text(now)
        size = {"bytes": now.stat().st_size}
        if before is None or after is None:
            self._is_opaque = bool(size["bytes"])
        else:
            found = _values_that_differ(before, after)
            found = diff(_lines(before), _lines(after)) if found is None else found
            if 0 < len(found) <= _MOST_ITEMS or (was_a_file and not found and _parsed(after)):
                return found
            size = {"lines": len(after.splitlines())}
        return [_whole("file", **size, **({"sha256": _digest(now)} if any(size.values()) else {}))]


def _whole(noun: str, **details: Any) -> Difference:
    return Difference(noun, True, json.dumps(details))


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:32]


def _text(file: Path) -> str | None:
    if file.stat().st_size <= _MOST_TEXT_BYTES and b"\0" not in (data := file.read_bytes()):
        with suppress(UnicodeDecodeError):
            return data.decode()
    return None


def _lines(text: str) -> Counted:
    return counted({"line": ({"line": line} for line in text.splitlines())})


def _parsed(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        if isinstance(data := json.loads(text), dict | list):
            return data
    return None


def _values_that_differ(before: str, after: str) -> list[Difference] | None:
    """None unless the file is one JSON document. One line of JSON Lines must stay a line."""
    was, now = _parsed(before) if before else [], _parsed(after)
    is_one_line = isinstance(now, dict) and after.count("\n") == 1 and after.endswith("\n")
    if was is None or now is None or is_one_line:
        return None
    return diff(*(counted({"value": _values(data, "")}) for data in (was, now)))


def _values(data: Any, at: str) -> Iterator[dict[str, Any]]:
    """A list's items in any order, and a mapping's members, down to those that are records."""
    if isinstance(data, list):
        yield from ({"at": at, "value": item} for item in data)
    elif isinstance(data, dict) and (
        not at or any(isinstance(v, dict | list) for v in data.values())
    ):
        for key, value in data.items():
            yield from _values(value, f"{at}.{key}" if at else key)
    elif data != {}:
        yield {"at": at, "value": data}
