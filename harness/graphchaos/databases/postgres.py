"""Gives each trial a new Postgres database.

Not a schema: an agent that builds its own connection from host, port and database would miss it.
"""

from __future__ import annotations

import itertools
import os
import secrets
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any
from urllib.parse import quote, urlencode

import psycopg
from psycopg import sql
from psycopg.conninfo import conninfo_to_dict

from graphchaos.common.errors import UsageError
from graphchaos.databases import local_servers
from graphchaos.databases.base import (
    CALL_TIMEOUT_S,
    CONNECT_TIMEOUT_S,
    Lease,
    as_our_failure,
    bracketed,
    reason,
)

VARIABLE = "CHAOS_POSTGRES_URL"
_OLDEST = 13  # For DROP DATABASE … WITH (FORCE).
_ADDRESS = ("host", "hostaddr", "port", "user", "password", "dbname", "service")
# A run's connection carries the name that its databases start with.
_ABANDONED = """
    SELECT datname FROM pg_database d
    WHERE datname ~ '^graphchaos_[0-9a-f]{16}_[0-9]+$' AND pg_get_userbyid(datdba) = current_user
      AND NOT EXISTS (SELECT FROM pg_stat_activity WHERE application_name = left(d.datname, 27))
"""
_HANG_UP = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s"
_HANG_UP_POLLS = 20


class PostgresServer:
    def __init__(self, stack: ExitStack) -> None:
        self._run = f"graphchaos_{secrets.token_hex(8)}"
        self._numbers = itertools.count(1)
        self._made: set[str] = set()
        if url := os.environ.get(VARIABLE):
            settings = _parse(url)
            try:
                self._admin = self._connect(settings)
            except psycopg.Error as error:
                why = reason(error, settings.get("password", ""))
                raise UsageError(f"{VARIABLE}: {why}") from None
        else:
            server = local_servers.postgres(stack)
            settings = {
                "host": server.host,
                "port": server.port,
                "user": local_servers.POSTGRES_USER,
                "password": server.password,
                "dbname": "postgres",
            }
            self._admin = server.when_ready(lambda: self._connect(settings), psycopg.Error)
        stack.callback(self._close)
        info = self._admin.info
        self.is_users = bool(url)
        self._create = "CREATE DATABASE {} TEMPLATE {}"
        if not url and info.server_version >= 150000:
            # Twice as fast, but it forces checkpoints, which a shared server would feel.
            self._create += " STRATEGY file_copy"
        options = {key: value for key, value in settings.items() if key not in _ADDRESS}
        self._server = Lease(
            scheme="postgresql",
            host=bracketed(info.hostaddr or info.host),
            port=info.port,
            user=info.user,
            password=info.password,
            database="",
            query=urlencode(options, quote_via=quote),
        )
        with self._talking():
            self._admin.execute(f"SET statement_timeout = '{CALL_TIMEOUT_S}s'")
            self._check_fit(settings)
            self._drop_abandoned()

    def _connect(self, settings: dict[str, Any]) -> psycopg.Connection[Any]:
        ours: dict[str, Any] = {"connect_timeout": CONNECT_TIMEOUT_S, **settings}
        ours["application_name"] = self._run
        return psycopg.connect(**ours, autocommit=True)

    def _talking(self) -> Any:
        server = self._server
        name = f"Postgres at {server.host}:{server.port}"
        return as_our_failure(name, psycopg.Error, server.password)

    def _check_fit(self, settings: dict[str, Any]) -> None:
        may_create = (
            "SELECT FROM pg_roles WHERE rolname = current_user AND (rolcreatedb OR rolsuper)"
        )
        if self._admin.info.server_version < _OLDEST * 10000:
            problem = f"the server must be Postgres {_OLDEST} or later"
        elif self._server.host.startswith(("/", "@")):
            problem = "give a host and port. Toxiproxy cannot reach a Unix socket"
        elif settings.get("sslmode") == "verify-full":
            problem = "the agent connects to a proxy, whose name no certificate has. Use verify-ca"
        elif not self._admin.execute(may_create).rowcount:
            problem = f"each trial gets a database, so {self._server.user} needs CREATEDB"
        else:
            return
        raise UsageError(f"{VARIABLE}: {problem}.")

    def _drop_abandoned(self) -> None:
        """What a run of ours left when it was killed. One that is in use is left alone."""
        for (name,) in self._admin.execute(_ABANDONED).fetchall():
            with suppress(psycopg.errors.ObjectInUse):
                self._execute("DROP DATABASE IF EXISTS {}", name)

    def take(self, like: str = "") -> Lease:
        name = f"{self._run}_{next(self._numbers)}"
        self._made.add(name)
        with self._talking():
            # Nobody can be connected to template0, which would make the copy fail.
            self._execute(self._create, name, like or "template0")
        return replace(self._server, database=name)

    def was_used(self, lease: Lease, thread: str) -> bool:
        url = lease.parts(lease.host, lease.port)["url"]
        with self._talking(), self._connect(conninfo_to_dict(url)) as connection:
            return bool(connection.execute("SELECT FROM pg_stat_user_tables").rowcount)

    def give_back(self, lease: Lease, thread: str) -> None:
        with self._talking():
            self._drop(lease.database)

    def _drop(self, name: str) -> None:
        # FORCE does this too, but then waits in steps of 100 ms.
        with suppress(psycopg.errors.InsufficientPrivilege):
            for _ in range(_HANG_UP_POLLS):
                if not self._admin.execute(_HANG_UP, [name]).rowcount:
                    break
                time.sleep(0.005)
        self._execute("DROP DATABASE IF EXISTS {} WITH (FORCE)", name)
        self._made.discard(name)

    def _execute(self, statement: str, *names: str) -> None:
        self._admin.execute(sql.SQL(statement).format(*map(sql.Identifier, names)))

    def _close(self) -> None:
        with suppress(psycopg.Error):
            for name in list(self._made):
                self._drop(name)
        self._admin.close()


def _parse(url: str) -> dict[str, Any]:
    """The parser's own message may quote the password, as may one about a host like `ss@db`."""
    with suppress(psycopg.Error):
        settings = conninfo_to_dict(url)
        host, port = str(settings.get("host", "")), str(settings.get("port") or 0)
        if "@" not in f"{host}{settings.get('dbname')}" and port.isdigit():
            return settings
    raise UsageError(
        f"{VARIABLE} should look like postgresql://user:password@host:5432/database, "
        "with one host, and any @, / or % in the password percent-encoded."
    )
