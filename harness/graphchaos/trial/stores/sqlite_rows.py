"""The rows in which two SQLite files differ, as items that the ledger can compare."""

from __future__ import annotations

import fnmatch
import hashlib
import math
import re
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from graphchaos.formats import limits
from graphchaos.plugin.stores import Snapshot
from graphchaos.trial.stores.changes import NetChanges
from graphchaos.trial.stores.diff import Difference
from graphchaos_fakes import Request

# LangGraph's tables, each with a column that tells it from one of the agent's with that name.
_LANGGRAPHS = {
    "checkpoints": "checkpoint_ns",
    "writes": "checkpoint_ns",
    "store": "prefix",
    "store_vectors": "prefix",
    "store_migrations": "v",
    "vector_migrations": "v",
    "cache": "ns",
}
_SHADOW = re.compile(
    r"(.+)_(data|idx|content|docsize|config|segments|segdir|stat|node|rowid|parent)"
)
_SERIAL_REACH = 10_000  # An id that is further past the start's last one was chosen by the agent.
_MOST_PARENTS = 4


@dataclass
class SqliteTable:
    columns: list[str]
    has_rowid: bool
    key: list[str] = field(default_factory=list)
    serial: str | None = None  # Its INTEGER PRIMARY KEY.
    last_serial: int = 0  # At the start.
    parents: dict[str, tuple[str, str | None]] = field(default_factory=dict)  # By foreign key.
    ignored: set[str] = field(default_factory=set)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class RowComparison:
    def __init__(self, start: Path, now: Path, ignore: Sequence[str]) -> None:
        self._ignore = [pattern.lower() for pattern in ignore]
        uri = f"{now.as_uri()}?mode=rw" if now.exists() else ":memory:"
        self._db = sqlite3.connect(uri, uri=True, timeout=0.05, isolation_level=None)
        self._db.text_factory = lambda data: data.decode(errors="replace")
        try:
            first = f"{start.as_uri()}?immutable=1" if start.exists() else ":memory:"
            self._db.execute("ATTACH ? AS start", [first])
            self._db.execute("BEGIN")
            self._sides = {side: dict(self._read_tables(side)) for side in ("start", "main")}
        except sqlite3.Error:
            self.close()
            raise
        self.tables = self._sides["start"] | self._sides["main"]
        for name, table in self._sides["start"].items():
            self.tables[name].last_serial = table.last_serial

    def close(self) -> None:
        self._db.close()

    def _is_ignored(self, *names: str) -> bool:
        return any(fnmatch.fnmatchcase(n, pattern) for n in names for pattern in self._ignore)

    def _read_tables(self, side: str) -> Iterator[tuple[str, SqliteTable]]:
        listed = self._db.execute(f"SELECT name, sql FROM {side}.sqlite_master WHERE type='table'")
        sources = {name.lower(): (sql or "").lower() for name, sql in listed}
        for name, sql in sources.items():
            owner = shadow[1] if (shadow := _SHADOW.fullmatch(name)) else ""
            is_shadow = sources.get(owner, "").startswith("create virtual")
            if is_shadow or name.startswith("sqlite_") or self._is_ignored(name):
                continue
            if name in _LANGGRAPHS and re.search(rf"\b{_LANGGRAPHS[name]}\b", sql):
                continue
            yield name, self._read_table(side, name, sql)

    def _read_table(self, side: str, name: str, sql: str) -> SqliteTable:
        info = self._db.execute(f"PRAGMA {side}.table_info({_quoted(name)})").fetchall()
        table = SqliteTable([each[1] for each in info], not re.search(r"without\s+rowid", sql))
        table.ignored = {
            c for c in table.columns if self._is_ignored(c.lower(), f"{name}.{c.lower()}")
        }
        keys = [each for each in info if each[5]]
        table.key = [each[1] for each in keys]
        if table.has_rowid and [each[2].lower() for each in keys] == ["integer"]:
            table.serial = table.key[0]
            last = self._db.execute(f"SELECT max(rowid) FROM {side}.{_quoted(name)}").fetchone()
            table.last_serial = (last[0] or 0) if side == "start" else 0
        for each in self._db.execute(f"PRAGMA {side}.foreign_key_list({_quoted(name)})"):
            table.parents[each[3]] = each[2].lower(), each[4]
        return table

    def _select(self, side: str, name: str, columns: list[str]) -> str:
        table = self._sides[side].get(name)
        cells = [
            f"{_quoted(column)} COLLATE BINARY" if table and column in table.columns else "NULL"
            for column in columns
        ]
        # Without a key, only the rowid keeps EXCEPT from taking two equal rows for one.
        rowid = "rowid" if table and table.has_rowid and not self.tables[name].key else "NULL"
        source = f"FROM {side}.{_quoted(name)}" if table else "WHERE 0"
        return f"SELECT {', '.join([rowid, *cells])} {source}"

    def differing_rows(self, names: Sequence[str]) -> tuple[Snapshot, Snapshot]:
        """At the start and now. SQLite leaves out the rows that both have, which is quicker."""
        gone, new = {}, {}
        for name in (name for name in names if name in self.tables):
            table = self.tables[name]
            columns = [c for c in table.columns if c not in table.ignored or c == table.serial]
            start, now = (self._select(side, name, columns) for side in ("start", "main"))
            gone[name], new[name] = (
                [
                    dict(zip(columns, map(_plain, row[1:]), strict=True))
                    for row in self._db.execute(f"{sql} LIMIT {limits.TRIAL_EVENTS}")
                ]
                for sql in (f"{start} EXCEPT {now}", f"{now} EXCEPT {start}")
            )
        return gone, new


def _plain(value: Any) -> Any:
    if isinstance(value, bytes):
        return f"{len(value)} bytes, sha256 {hashlib.sha256(value).hexdigest()[:32]}"
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def net_changes(
    tables: Mapping[str, SqliteTable],
    rows: Sequence[tuple[Difference, Request | None]],
    stated: Mapping[str, set[str]],
) -> NetChanges:
    """An id that SQLite gave out is left out, and a foreign key to it shows the row instead."""
    numbered: dict[tuple[str, Any], Difference] = {}
    for row, _ in rows:
        table = tables[name := row.collection]
        if row.is_new and table.serial and table.serial.lower() not in stated.get(name, ()):
            number = row.item.get(table.serial, 0)
            if 0 < number - table.last_serial <= _SERIAL_REACH:
                numbered[name, number] = row

    def item(name: str, row: Difference, depth: int = 0) -> dict[str, Any]:
        table, cells = tables[name], row.item
        if (name, cells.get(table.serial or "")) in numbered and table.serial not in table.parents:
            del cells[str(table.serial)]
        for column, (parent, target) in table.parents.items():
            found = numbered.get((parent, cells.get(column)))
            if found and (target or "").lower() in ("", str(tables[parent].serial).lower()):
                cells[column] = item(parent, found, depth + 1) if depth < _MOST_PARENTS else parent
        return {column: value for column, value in cells.items() if column not in table.ignored}

    changes = NetChanges("row")
    keyed = [(row.collection, row, by, _key(tables[row.collection], row)) for row, by in rows]
    before = {(name, key): item(name, row) for name, row, _, key in keyed if not row.is_new}
    kept = {(name, key) for name, row, _, key in keyed if row.is_new}
    for name, row, by, key in keyed:
        if key is None:
            (changes.add if row.is_new else changes.remove)(name, item(name, row), by)
        elif row.is_new or (name, key) not in kept:
            after = item(name, row) if row.is_new else None
            changes.put(name, key, before.get((name, key)), after, by)
    return changes


def _key(table: SqliteTable, row: Difference) -> tuple[Any, ...] | None:
    key = tuple(map(row.item.get, table.key))
    return None if not key or None in key else key
