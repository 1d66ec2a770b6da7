"""Postgres and Redis servers for `checkpointer` and `store`."""

from __future__ import annotations

from contextlib import AbstractAsyncContextManager
from typing import Protocol

from graphchaos.errors import UsageError


class Lease(Protocol):
    """One trial's own share of a server."""

    host: str
    port: int

    def parts(self, host: str, port: int) -> dict[str, str]:
        """url, host, port, user, password and database, for a client that connects there."""


class Databases:
    async def prepare(self, kind: str) -> None:
        """Finds or starts the server for `postgres`, `redis` or `valkey`, before any trial."""
        raise UsageError(f"'{kind}' is not supported yet")

    def lease(self, kind: str) -> AbstractAsyncContextManager[Lease]:
        raise NotImplementedError

    async def close(self) -> None:
        pass
