"""What the catalogue says of a database's tables, and which of them are judged."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from psycopg import AsyncConnection

# By name and columns, since an agent may well have a `store` of its own.
LANGGRAPH_TABLES = {
    "checkpoints": {"thread_id", "checkpoint_ns", "checkpoint"},
    "checkpoint_blobs": {"thread_id", "checkpoint_ns", "blob"},
    "checkpoint_writes": {"thread_id", "checkpoint_ns", "blob"},
    "checkpoint_migrations": {"v"},
    "store": {"prefix", "key", "value"},
    "store_vectors": {"prefix", "key", "embedding"},
    "store_migrations": {"v"},
    "vector_migrations": {"v"},
}
_NOT_THE_SYSTEMS = "n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'"
_TABLES = f"""
    SELECT c.oid::int8, c.relfilenode::int8, format('%I.%I', n.nspname, c.relname),
           n.nspname::text, root.relname::text
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    JOIN pg_class root ON root.oid = coalesce(pg_partition_root(c.oid), c.oid)
    WHERE c.relkind = 'r' AND {_NOT_THE_SYSTEMS} ORDER BY 3
"""
# The default is searched as a tree, since to print it would wait for the table's lock. Before
# version 17, only a partition's root knows of its identity column.
_COLUMNS = """
    SELECT attrelid::int8, attnum, attname::text, atttypid IN (20, 21, 23),
           coalesce(adbin::text LIKE '%%:funcid 1574 %%', false) OR EXISTS (
               SELECT FROM pg_attribute root WHERE root.attidentity <> ''
               AND root.attrelid = coalesce(pg_partition_root(own.attrelid), own.attrelid)
               AND root.attname = own.attname
           )
    FROM pg_attribute own LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attrelid = ANY(%s::oid[]) AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""
_KEYS = """
    SELECT conrelid::int8, conkey, confrelid::int8, confkey FROM pg_constraint
    WHERE conrelid = ANY(%s::oid[]) AND contype IN ('p', 'f')
"""
_SEQUENCES = """
    SELECT name, coalesce(last_value, start_value - increment_by)
    FROM pg_sequences, format('%I.%I', schemaname, sequencename) name
    WHERE NOT EXISTS (
        SELECT FROM pg_depend WHERE objid = name::regclass AND classid = 'pg_class'::regclass
        AND deptype IN ('a', 'i')
    )
"""
_ROUTINES = f"""
    SELECT proname::text FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
    WHERE p.oid >= 16384 AND provolatile = 'v' AND {_NOT_THE_SYSTEMS}
      AND prolang NOT IN (SELECT oid FROM pg_language WHERE lanname IN ('c', 'internal'))
"""


@dataclass
class Table:
    file: int  # Changes when the table is truncated or rewritten.
    sql: str
    schema: str
    bare_name: str  # A partition has that of the table which it is part of.
    columns: list[str]
    serials: set[str]  # The columns that a sequence fills.
    key: list[str]
    references: dict[str, tuple[str, str]]  # Column → the `sql` of a table, and its serial column.
    integers: set[str] = field(default_factory=set)  # The other columns of whole numbers.

    @property
    def name(self) -> str:
        return self.bare_name if self.schema == "public" else f"{self.schema}.{self.bare_name}"


class Ignored:
    def __init__(self, globs: Sequence[str]) -> None:
        self._globs = globs

    def names(self, *spellings: str) -> bool:
        return any(fnmatchcase(name, glob) for glob in self._globs for name in spellings)

    def table(self, table: Table) -> bool:
        return self.names(table.bare_name, table.name) or any(
            glob in (f"{table.schema}.*", f"{table.schema}.{table.bare_name}")
            for glob in self._globs
        )

    def columns(self, table: Table) -> set[str]:
        owners = ("", f"{table.bare_name}.", f"{table.schema}.{table.bare_name}.")
        return {name for name in table.columns if self.names(*(each + name for each in owners))}


async def read_tables(connection: AsyncConnection[Any]) -> dict[str, Table]:
    """By `sql`. LangGraph's own are left out."""
    tables = {
        oid: Table(file, sql, schema, name, [], set(), [], {})
        for oid, file, sql, schema, name in await fetch(connection, _TABLES)
    }
    names = {}
    for oid, number, name, is_integer, is_serial in await fetch(connection, _COLUMNS, [*tables]):
        names[oid, number] = name
        tables[oid].columns.append(name)
        if is_serial:
            tables[oid].serials.add(name)
        elif is_integer:
            tables[oid].integers.add(name)
    for oid, own, parent_oid, theirs in await fetch(connection, _KEYS, [*tables]):
        if not parent_oid:
            tables[oid].key = [names[oid, number] for number in own]
        elif parent := tables.get(parent_oid):
            for number, other in zip(own, theirs, strict=True):
                tables[oid].references[names[oid, number]] = parent.sql, names[parent_oid, other]
    return {table.sql: table for table in tables.values() if not _is_langgraphs(table)}


async def read_sequences(connection: AsyncConnection[Any]) -> dict[str, int]:
    """The last number that each has given, for those that no column owns."""
    return dict(await fetch(connection, _SEQUENCES))


async def read_routines(connection: AsyncConnection[Any]) -> frozenset[str]:
    return frozenset(name for (name,) in await fetch(connection, _ROUTINES))


async def fetch(connection: AsyncConnection[Any], query: str, *values: Any) -> list[Any]:
    return await (await connection.execute(query.encode(), values or None)).fetchall()


def _is_langgraphs(table: Table) -> bool:
    columns = LANGGRAPH_TABLES.get(table.bare_name)
    return columns is not None and columns <= set(table.columns)
