"""Shares a Redis or Valkey server between trials."""

from __future__ import annotations

import importlib
import os
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any
from urllib.parse import unquote, urlsplit

from graphchaos.common.errors import HarnessError, UsageError
from graphchaos.databases import local_servers
from graphchaos.databases.base import (
    CALL_TIMEOUT_S,
    CONNECT_TIMEOUT_S,
    Lease,
    as_our_failure,
    bracketed,
    reason,
)

VARIABLE = "CHAOS_REDIS_URL"
_MODULES = {"JSON": ("JSON.GET", "graphchaos"), "search": ("FT._LIST",)}


class RedisServer:
    """A trial's keys are those with its thread id in their name.

    Where the server is ours, a trial also gets a numbered database to itself. The `redis` saver
    cannot have one: only database 0 can be indexed.
    """

    def __init__(self, kind: str, stack: ExitStack) -> None:
        # The two clients have one interface, and each extra installs its own.
        self._library: Any = importlib.import_module(kind)
        self._errors: type[Exception] = self._library.RedisError
        self._free: list[int] | None = None
        if url := os.environ.get(VARIABLE):
            self._server = _parse(url)
            try:
                self._ping()
            except (self._errors, TypeError, ValueError) as error:
                raise UsageError(f"{VARIABLE}: {reason(error, self._server.password)}") from None
        else:
            server = local_servers.redis(kind, stack)
            self._server = Lease("redis", server.host, server.port, "default", server.password, "0")
            server.when_ready(self._ping, self._errors)
            if kind == "valkey":
                self._free = list(range(local_servers.REDIS_DATABASES))
        self.is_users = bool(url)
        if kind == "redis":
            self._require_modules(f"the server in {VARIABLE}" if url else "the one here")

    def _client(self, lease: Lease) -> Any:
        return self._library.from_url(
            lease.parts(lease.host, lease.port)["url"],
            socket_timeout=CALL_TIMEOUT_S,
            socket_connect_timeout=CONNECT_TIMEOUT_S,
        )

    def _talking(self) -> Any:
        server = self._server
        name = f"Redis at {server.host}:{server.port}"
        return as_our_failure(name, self._errors, server.password)

    def _ping(self) -> None:
        with self._client(self._server) as client:
            client.ping()

    def _require_modules(self, which: str) -> None:
        missing = []
        with self._talking(), self._client(self._server) as client:
            for module, command in _MODULES.items():
                try:
                    client.execute_command(*command)
                except self._library.ResponseError as error:
                    if "unknown command" in str(error).lower():
                        missing.append(module)
        if missing:
            raise UsageError(
                f"'checkpointer: redis' needs a server with the JSON and search modules, and "
                f"{which} has no {' or '.join(missing)} module. Use 'checkpointer: valkey', which "
                f"runs on any Redis, or set {VARIABLE} to a Redis 8 or Redis Stack that has them."
            )
        if self._server.database != "0":
            raise UsageError(f"{VARIABLE}: 'checkpointer: redis' works only in database 0.")

    def take(self, like: str = "") -> Lease:
        if self._free is None:
            return self._server
        try:
            return replace(self._server, database=str(self._free.pop()))
        except IndexError:
            raise HarnessError("Redis has no database left for a trial. Lower --jobs.") from None

    def was_used(self, lease: Lease, thread: str) -> bool:
        with self._talking(), self._client(lease) as client:
            return bool(_keys(client, thread) if self._free is None else client.dbsize())

    def give_back(self, lease: Lease, thread: str) -> None:
        with self._talking(), self._client(lease) as client:
            if self._free is not None:
                client.flushdb()
                self._free.append(int(lease.database))
            elif keys := _keys(client, thread):
                client.unlink(*keys)


def _keys(client: Any, thread: str) -> list[bytes]:
    assert thread, "an empty id would match every key"
    return list(client.scan_iter(f"*{thread}*", count=10_000))


def _parse(url: str) -> Lease:
    """Never quotes the URL, which holds a password."""
    with suppress(ValueError):
        parts = urlsplit(url)
        database = parts.path.strip("/") or "0"
        if parts.scheme in ("redis", "valkey") and parts.hostname and database.isdigit():
            return Lease(
                scheme="redis",
                host=bracketed(parts.hostname),
                port=parts.port or 6379,
                user=unquote(parts.username or ""),
                password=unquote(parts.password or ""),
                database=database,
                query=parts.query,
            )
    raise UsageError(
        f"{VARIABLE} should look like redis://user:password@host:6379/0, with any /, ? or # in the "
        "password percent-encoded. TLS, Sentinel and Unix sockets cannot go through Toxiproxy."
    )
