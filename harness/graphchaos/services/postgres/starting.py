"""Runs `setup` once for a run, and gives each trial a copy of the result behind a relay."""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import psycopg
from psycopg import AsyncConnection

from graphchaos.common.errors import UsageError
from graphchaos.databases.base import Lease, as_our_failure, reason
from graphchaos.databases.postgres import VARIABLE
from graphchaos.services.postgres import sql
from graphchaos.services.postgres.conversation import PostgresConversation
from graphchaos.services.postgres.schema import Ignored, fetch, read_tables
from graphchaos.services.postgres.watcher import PostgresWatcher, StartingRows, connect, read_start
from graphchaos.services.relay import Relay
from graphchaos.services.relayed import RelayedStore
from graphchaos.trial.site import Site

MOST_BYTES = 256 * 1024 * 1024  # Of the file, and of the database that it makes.
MOST_ROWS = 1_000_000
_STATEMENT_TIMEOUT_S = 120
_END_OF_ROWS = re.compile(r"^\\\.\r?$", re.MULTILINE)
_UNSET = f"Unset {VARIABLE}, so that graphchaos starts a server of its own."


async def start(site: Site, setup: str | None, more: Sequence[str], ignore: Sequence[str]) -> None:
    databases, store = site.shared.databases, site.gate.fake
    assert isinstance(store, RelayedStore)
    key = databases, setup, setup and os.stat(setup).st_mtime_ns, tuple(more)
    begun = await site.shared.once(key, lambda: _prepare(site, setup, more))
    leasing = databases.lease("postgres", site.thread, begun.database)
    lease = await site.stack.enter_async_context(leasing)
    with as_our_failure("Postgres", psycopg.Error, lease.password):
        connection = await connect(lease)
    site.stack.push_async_callback(connection.close)
    watcher = PostgresWatcher(connection, begun, Ignored(ignore), store)
    await watcher.begin()
    store.read_end_state = watcher.end_state
    # The options in the user's URL are for their server, and not for the relay.
    relay = Relay(site, dataclasses.replace(lease, query=""))
    is_users = databases.is_users("postgres")
    await relay.open(lambda: PostgresConversation(relay, watcher, server_is_users=is_users))


async def _prepare(site: Site, setup: str | None, more: Sequence[str]) -> StartingRows:
    script = _read(setup) if setup else ""
    is_users = site.shared.databases.is_users("postgres")
    lease = await site.shared.databases.keep("postgres")
    if is_users:
        await _require_plain_connections(lease)
    with as_our_failure("Postgres", psycopg.Error, lease.password):
        if setup:
            async with await connect(lease) as connection:
                await _run(connection, setup, script, server_is_users=is_users)
        async with await connect(lease) as connection:
            for number, statement in enumerate(more, 1):
                where = f"statement {number} of 'sql', line"
                await _run(connection, where, statement, server_is_users=is_users)
            await _check_size(connection, setup or "'sql'")
            return await read_start(connection, lease.database)


async def _require_plain_connections(lease: Lease) -> None:
    """The relay has no TLS, and must not send in the clear what should be encrypted."""
    problem = f"{VARIABLE}: 'kind: postgres' needs a server that it may reach without TLS"
    if re.search("sslmode=(require|verify)|channel_binding=require", lease.query):
        raise UsageError(f"{problem}. {_UNSET}")
    try:
        await (await connect(dataclasses.replace(lease, query="sslmode=disable"))).close()
    except psycopg.Error as error:
        raise UsageError(f"{problem}: {reason(error, lease.password)}. {_UNSET}") from None


def _read(file: str) -> str:
    try:
        if os.path.getsize(file) > MOST_BYTES:
            raise UsageError(f"{file}: a setup file may have {MOST_BYTES >> 20} MiB at most")
        data = Path(file).read_bytes()
        if b"\0" in data:
            line = data.count(b"\n", 0, data.index(b"\0")) + 1
            raise UsageError(f"{file}:{line}: this is not SQL text. Dump with --format=plain.")
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{file}:{line}: this is not UTF-8 text") from None
    except OSError as error:
        raise UsageError(f"{file}: {error.strerror}") from None


async def _run(
    connection: AsyncConnection[Any], file: str, script: str, *, server_is_users: bool
) -> None:
    def mistake(at: int, problem: str) -> UsageError:
        line = script.count("\n", 0, at) + 1
        return UsageError(f"{file}:{line}: {problem}")

    def next_line(at: int) -> int:
        return script.find("\n", at) + 1 or len(script)

    await connection.execute(f"SET statement_timeout = '{_STATEMENT_TIMEOUT_S}s'".encode())
    statement, at = sql.next_statement(script)
    while statement:
        if server_is_users and statement.reaches_beyond_the_database:
            problem = "this could change your server beyond the trial's database"
            raise mistake(statement.start, f"{problem}. {_UNSET}")
        try:
            if statement.words[:2] in (("\\", "restrict"), ("\\", "unrestrict")):  # From pg_dump.
                at = next_line(statement.start)
            elif statement.verb == "\\":
                raise mistake(statement.start, "this is a command of psql, and not SQL")
            elif statement.copies_in:
                end = _END_OF_ROWS.search(script, at)
                async with connection.cursor().copy(statement.text.encode()) as copy:
                    await copy.write(script[next_line(at) : end.start() if end else None])
                at = end.end() if end else len(script)
            else:
                await connection.execute(statement.text.encode(), prepare=False)
        except psycopg.Error as error:
            if connection.broken:
                raise
            within = int(error.diag.statement_position or 1) - 1
            raise mistake(statement.start + within, reason(error, "")) from None
        statement, at = sql.next_statement(script, at)
    if connection.info.transaction_status != psycopg.pq.TransactionStatus.IDLE:
        raise mistake(len(script.rstrip()), "the file ends in a transaction. Add COMMIT.")


async def _check_size(connection: AsyncConnection[Any], file: str | None) -> None:
    ((size,),) = await fetch(connection, "SELECT pg_database_size(current_database())")
    rows = 0
    for name in await read_tables(connection):
        rows += (await fetch(connection, f"SELECT count(*) FROM ONLY {name}"))[0][0]
    if size > MOST_BYTES or rows > MOST_ROWS:
        raise UsageError(
            f"{file}: it makes {rows:,} rows in {size >> 20} MiB. Each trial gets a copy, so the "
            f"limits are {MOST_ROWS:,} rows and {MOST_BYTES >> 20} MiB."
        )
