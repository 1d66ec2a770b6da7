"""Reads what each commit changed from the tables themselves.

Every version of a row bears the id of the transaction that wrote it. So this needs no trigger,
setting or privilege, and the agent's database holds nothing of ours.
"""

from __future__ import annotations

import asyncio
import itertools
import json
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

import psycopg
from psycopg import AsyncConnection, errors
from psycopg.sql import quote

from graphchaos.databases.base import CALL_TIMEOUT_S, CONNECT_TIMEOUT_S, Lease, as_our_failure
from graphchaos.services.postgres import schema
from graphchaos.services.postgres.rows import Contents, EndState, Written
from graphchaos.services.postgres.schema import Ignored, Table, fetch
from graphchaos.services.relayed import Effects, RelayedStore, exact_json
from graphchaos.trial.stores.changes import NetChanges
from graphchaos_fakes import Request

# Without row_security, a policy that would hide rows from us is an error.
_SETTINGS = (
    f"SET statement_timeout = '{CALL_TIMEOUT_S}s'; SET lock_timeout = '10ms'; SET jit = off; "
    "SET timezone = 'UTC'; SET row_security = off; SET search_path = pg_catalog"
)
_VERSION = "ctid::text || xmin::text"
_IS_WAITING = (
    "SELECT FROM pg_stat_activity WHERE pid = %s AND wait_event_type IN ('Lock', 'Timeout')"
)
_HANG_UP = """
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid()
      AND backend_type = 'client backend'
"""
_BEING_ALTERED = (errors.LockNotAvailable, errors.UndefinedTable, errors.InvalidSchemaName)


@dataclass(frozen=True)
class StartingRows:
    """The database that each trial gets a copy of."""

    database: str
    transaction: int  # Later than those of all its rows.
    tables: dict[str, Table]
    routines: frozenset[str]
    rows: dict[str, dict[str, str]]  # By table, then by place.
    sequences: dict[str, int]


async def connect(lease: Lease) -> AsyncConnection[Any]:
    url = lease.parts(lease.host, lease.port)["url"]
    return await AsyncConnection.connect(
        url, autocommit=True, connect_timeout=CONNECT_TIMEOUT_S, client_encoding="utf8"
    )


async def read_start(connection: AsyncConnection[Any], database: str) -> StartingRows:
    await connection.execute(_SETTINGS)
    tables = await schema.read_tables(connection)
    query = "SELECT ctid::text, to_jsonb(t.*)::text FROM ONLY {} t"
    rows = {name: dict(await fetch(connection, query.format(name))) for name in tables}
    ((transaction,),) = await fetch(connection, "SELECT txid_current() % 4294967296")
    routines, sequences = (
        await schema.read_routines(connection),
        await schema.read_sequences(connection),
    )
    return StartingRows(database, transaction, tables, routines, rows, sequences)


class PostgresWatcher:
    def __init__(
        self,
        connection: AsyncConnection[Any],
        start: StartingRows,
        ignored: Ignored,
        store: RelayedStore,
    ) -> None:
        self.routines = start.routines
        self._connection, self._start = connection, start
        self._password = connection.info.password
        self._ignored, self._store = ignored, store
        self._tables = start.tables
        self._contents = {
            name: Contents(start.tables[name], start.rows[name]) for name in start.rows
        }
        self._sums: dict[str, Any] = {
            name: (table.file, len(start.rows[name]), 0, None)
            for name, table in self._tables.items()
        }
        self._is_new = f"age(xmin) < age('{start.transaction}'::xid)"
        self._order = itertools.count()
        self._notices = NetChanges("notice")
        self._lock = asyncio.Lock()

    async def begin(self) -> None:
        async with self._talking():
            await self._connection.execute(_SETTINGS)

    @asynccontextmanager
    async def _talking(self) -> AsyncIterator[None]:
        async with self._lock:
            with as_our_failure("Postgres", psycopg.Error, self._password):
                yield

    def judges(self, name: str) -> bool:
        """Whether a write to the table that a statement names can be an effect."""
        tables = [each for each in self._tables.values() if name in (each.name, each.bare_name)]
        if tables:
            return not all(map(self._ignored.table, tables))
        is_langgraphs = name.rpartition(".")[2] in schema.LANGGRAPH_TABLES
        return not name or not (is_langgraphs or self._ignored.names(name))

    async def is_waiting(self, backend: int) -> bool:
        async with self._talking():
            return bool(await fetch(self._connection, _IS_WAITING, backend))

    async def read_schema(self) -> None:
        async with self._talking():
            await self._read_schema()

    async def _read_schema(self) -> None:
        self._tables = await schema.read_tables(self._connection)
        self.routines = await schema.read_routines(self._connection)

    async def look(self, request: Request, *, schema_changed: bool) -> None:
        async with self._talking():
            if schema_changed:
                await self._read_schema()
            try:
                changed = await self._catch_up(list(self._tables), request)
            except _BEING_ALTERED:
                # Another transaction has a table to itself. Its commit will bring us back.
                changed = False
                for name in self._tables:
                    with suppress(*_BEING_ALTERED):
                        changed |= await self._catch_up([name], request)
            if self._note_drops(request) or changed:
                self._store.writers[id(request)] = request

    async def end_state(self) -> Effects:
        async with self._talking():
            with suppress(errors.InsufficientPrivilege):
                await self._connection.execute(_HANG_UP)
            await self._connection.execute("SET lock_timeout = 0")
            await self._read_schema()
            await self._catch_up(list(self._tables), None)
            self._note_drops(None)
            lasts = await schema.read_sequences(self._connection)
        given = [range(self._start.sequences.get(n, 0) + 1, last + 1) for n, last in lasts.items()]
        return [*EndState(self._contents, self._ignored, given).effects(), *self._notices.effects()]

    def notified(self, notice: dict[str, Any], request: Request) -> None:
        self._notices.add("notifications", notice, request)
        self._store.writers[id(request)] = request

    async def _catch_up(self, names: list[str], request: Request | None) -> bool:
        """Reads the tables whose sums have moved. True if something that is judged differs."""
        sums = " UNION ALL ".join(
            f"SELECT {index}, pg_relation_filenode({quote(name)})::int8, "
            f"count(*) FILTER (WHERE NOT {self._is_new}), count(*) FILTER (WHERE {self._is_new}), "
            f"sum(hashtextextended({_VERSION}, 0)) FILTER (WHERE {self._is_new}) FROM ONLY {name}"
            for index, name in enumerate(names)
        )
        moved = {}
        for index, *found in sorted(await fetch(self._connection, sums) if names else ()):
            name = names[index]
            self._contents.setdefault(name, Contents(self._tables[name], {}))
            self._contents[name].table = self._tables[name]
            if self._sums.get(name) != tuple(found):
                moved[name] = tuple(found), await self._read(name, *found[:2])
        changed = False
        for name, (found_now, difference) in moved.items():
            self._sums[name] = found_now
            changed |= self._apply(self._contents[name], *difference, request)
        return changed

    async def _read(self, name: str, file: int, old: int) -> tuple[set[str], dict[str, str]]:
        """The places and versions that have gone, and the rows that have come."""
        contents, connection = self._contents[name], self._connection
        contents.rewritten |= (
            name not in self._start.tables or file != self._start.tables[name].file
        )
        is_new = "true" if contents.rewritten else self._is_new
        gone: set[str] = set()
        if contents.rewritten or old != len(contents.start) - len(contents.gone):
            query = f"SELECT string_agg(ctid::text, ' ') FROM ONLY {name} WHERE NOT {is_new}"
            ((kept,),) = await fetch(connection, query)
            gone = contents.start.keys() - (kept or "").split() - contents.gone.keys()
        query = (
            f"SELECT {_VERSION}, CASE WHEN {_VERSION} NOT IN (SELECT unnest(%s::text[])) "
            f"THEN to_jsonb(t.*)::text END FROM ONLY {name.replace('%', '%%')} t WHERE {is_new}"
        )
        rows = dict(await fetch(connection, query, list(contents.new)))
        come = {version: text for version, text in rows.items() if text is not None}
        return gone | (contents.new.keys() - rows.keys()), come

    def _note_drops(self, request: Request | None) -> bool:
        changed = False
        for name, contents in self._contents.items():
            if name not in self._tables and self._sums.pop(name, None):
                contents.rewritten = True
                gone = (contents.start.keys() - contents.gone.keys()) | contents.new.keys()
                changed |= self._apply(contents, gone, {}, request)
        return changed

    def _apply(
        self, contents: Contents, gone: set[str], come: dict[str, str], request: Request | None
    ) -> bool:
        hidden, order = self._ignored.columns(contents.table), next(self._order)

        def judged(text: str) -> str:
            if not hidden:
                return text
            return json.dumps({k: v for k, v in exact_json(text).items() if k not in hidden})

        replaced = defaultdict(list)
        for version in sorted(gone):
            written = contents.new.pop(version, None)
            if written is None:
                written = contents.gone[version] = Written(contents.start[version], request, order)
            replaced[judged(written.text)].append(written)
        changed = False
        for version, text in come.items():
            # A row that is written again as it was is still the work of its first writer.
            if same := replaced[judged(text)]:
                first = same.pop()
                contents.new[version] = Written(text, first.request, first.order)
            else:
                contents.new[version], changed = Written(text, request, order), True
        return (changed or any(replaced.values())) and not self._ignored.table(contents.table)
