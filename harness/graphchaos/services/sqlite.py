"""`kind: sqlite`: a database file of the agent's, judged by the rows that it ends with."""

from __future__ import annotations

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Literal, Self

from pydantic import Field

from graphchaos.common.errors import UsageError
from graphchaos.formats.confines import SQLITE_SIDECARS
from graphchaos.formats.values import Invalid, Many
from graphchaos.plugin.services import Anchor
from graphchaos.plugin.stores import DataPath, Store


class Sqlite(Store):
    """Names a SQLite file in the trial's copy. Each row that changes is an effect."""

    kind: Literal["sqlite"]
    path: DataPath | None = Field(
        None,
        description="The file, as the agent names it from `root`. Without it, the agent must "
        "use `<NAME>_URL`, which is `sqlite:///` and the copy's path.",
    )
    setup: str | None = Field(
        None, description="A SQL file. It runs once, on a copy of the database if that exists."
    )
    sql: Many[str] = Field([], description="Statements that run after `setup`, such as inserts.")
    ignore: Many[str] = Field(
        [],
        description="Globs for tables and columns that are no effects, such as `audit` or "
        "`orders.etag`.",
    )

    sidecars = SQLITE_SIDECARS
    advice = (
        "Give the row a unique key made from the work's own id, and insert it with ON CONFLICT. "
        "For an update that adds, record that key in the same transaction."
    )

    def anchored(self, anchor: Anchor) -> Self:
        if self.setup is None:
            return self
        return self.model_copy(update={"setup": anchor.file("setup", self.setup)})

    @property
    def ignored_tables(self) -> list[str]:
        return self.ignore

    def url(self, place: Path) -> str:
        return f"sqlite:///{place}"

    def start(self, place: Path) -> None:
        """Opening the file also moves into it whatever its sidecars hold."""
        is_the_users = place.exists()
        if not is_the_users and self.setup is None and not self.sql:
            return
        try:
            with closing(sqlite3.connect(place, isolation_level=None)) as connection:
                connection.execute("PRAGMA synchronous=OFF")
                connection.execute("SELECT count(*) FROM sqlite_master").fetchall()
                if self.setup:
                    _run_setup(connection, Path(self.setup), self.path if is_the_users else None)
                for number, statement in enumerate(self.sql, 1):
                    try:
                        connection.executescript(statement)
                    except (sqlite3.Error, ValueError) as error:
                        raise Invalid(f"statement {number} of 'sql' failed: {error}") from None
        except sqlite3.Error as error:
            raise Invalid(f"{self.path} cannot be read as a SQLite file: {error}") from None


def _run_setup(connection: sqlite3.Connection, file: Path, own: str | None) -> None:
    try:
        text = file.read_text(encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        raise UsageError(f"{file}: cannot be read: {error}") from None
    line, statement = 1, ""
    pieces = text.split(";")
    for number, piece in enumerate(pieces, 1):
        statement += f"{piece};"
        try:
            if number < len(pieces) and not sqlite3.complete_statement(statement):
                continue
            connection.execute(statement).fetchall()
        except (sqlite3.Error, ValueError) as error:
            lines = enumerate(statement.splitlines(), line)
            at = next((n for n, s in lines if s.strip() and not s.strip().startswith("--")), line)
            note = f". It runs on a copy of {own}." if own else ""
            raise UsageError(f"{file}:{at}: {error}{note}") from None
        line, statement = line + statement.count("\n"), ""
    connection.commit()
