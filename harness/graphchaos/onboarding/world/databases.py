"""What a run teaches about the agent's databases: which tables they need, and what SQL fails."""

from __future__ import annotations

import re
import sqlite3
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graphchaos.history.redact import is_secret_setting

if TYPE_CHECKING:
    from graphchaos.onboarding.world.tables import Tables

_MISSING = {
    "sqlite": re.compile(r"no such table: (?:main\.)?(\w+)"),
    "postgres": re.compile(r'relation "(?:\w+\.)?(\w+)" does not exist'),
}
_KEYS = """
    SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c
    WHERE t.type = 'table' AND c.pk = 1 AND lower(c.name) LIKE '%id' LIMIT 30
"""
_FAILED = re.compile(r"statement (\d+) of 'sql'")


@dataclass
class Database:
    rows: dict[str, list[dict[str, Any]]]  # A sample, by table.
    inserts: list[str] = field(default_factory=list)  # Of the rows that we made up.
    tables: Tables | None = None  # None if it has them already.
    may_insert: bool = False  # A tool's description invites the model to.

    def known(self) -> dict[str, Any]:
        """What a model is told."""
        return self.rows | ({"sql": self.inserts} if self.may_insert else {})

    def settings(self, *, with_rows: bool) -> dict[str, Any]:
        if self.tables is None:
            return {}
        statements = [*self.tables.texts(), *(self.inserts if with_rows else ())]
        stated = {"setup": self.tables.file, "sql": statements}
        return {key: value for key, value in stated.items() if value}

    def leave_out_what_failed(self, error: str) -> None:
        if (tables := self.tables) is None:
            return
        if tables.file and str(tables.file) in error:
            tables.file = None  # Its statements are then translated, and tried one by one.
        elif found := _FAILED.search(error):
            index, own = int(found[1]) - 1, len(tables.texts())
            if index < own:
                del tables.translated[index]
            else:
                del self.inserts[index - own : index - own + 1]


def missing_tables(errors: list[str]) -> dict[str, str]:
    """A table that was asked for in vain, by the kind of database."""
    text = "\n".join(errors)
    return {kind: found[1] for kind, error in _MISSING.items() if (found := error.search(text))}


def prepare(root: Path, kind: str, table: str, reported: list[str], seed: int) -> Database | None:
    # The SQL parser is slow to import, and most projects do not need it.
    from graphchaos.onboarding.world.rows import make_rows
    from graphchaos.onboarding.world.tables import find_tables

    tables = find_tables(root, kind, table, reported)
    rows = tables and make_rows(tables, seed)
    return Database(rows.by_table, rows.inserts, tables) if rows else None


def read_keys(file: Path) -> Database | None:
    """Of each table's first row only the key, since the scenario will be committed."""
    rows = {}
    # `immutable` keeps SQLite from writing anything beside the user's file.
    uri = f"{file.resolve().as_uri()}?mode=ro&immutable=1"
    with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as connection:
        for table, key in connection.execute(_KEYS).fetchall():
            if "session" in f"{table} {key}".lower() or is_secret_setting(table.removesuffix("s")):
                continue  # Such an id is a secret.
            quoted = ('"{}"'.format(name.replace('"', '""')) for name in (key, table))
            first = connection.execute("SELECT {} FROM {} LIMIT 1".format(*quoted)).fetchall()
            rows[table] = [{key: value} for (value,) in first if isinstance(value, int | str)]
    return Database(rows) if rows else None
