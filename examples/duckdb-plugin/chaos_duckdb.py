"""Teaches graphchaos to read a DuckDB file, so that its rows are judged and not just its bytes.

plugins: [chaos_duckdb.py]
services:
  ledger: {kind: duckdb, path: ledger.duckdb, schema_sql: "create table ledger (ref text)"}
"""

from pathlib import Path
from typing import Literal

import duckdb

from graphchaos.plugin import Snapshot, Store


class DuckDB(Store):
    """A DuckDB file in the trial's copy. Each row that comes or goes is an effect."""

    kind: Literal["duckdb"]
    schema_sql: str = ""

    sidecars = (".wal",)
    advice = "Give the row a primary key made from the work's own id, and INSERT OR REPLACE it."

    def start(self, place: Path) -> None:
        if self.schema_sql:
            with duckdb.connect(place) as database:
                database.execute(self.schema_sql)

    def snapshot(self, place: Path) -> Snapshot:
        if not place.exists():
            return {}
        with duckdb.connect(place, read_only=True) as database:
            tables = [name for (name,) in database.execute("SHOW TABLES").fetchall()]
            return {name: rows_of(database.table(name)) for name in tables}


def rows_of(table: duckdb.DuckDBPyRelation) -> list[dict[str, object]]:
    return [dict(zip(table.columns, row, strict=True)) for row in table.fetchall()]


PLUGINS = [DuckDB]
