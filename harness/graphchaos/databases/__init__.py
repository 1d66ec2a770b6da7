"""Postgres and Redis servers for `checkpointer` and `store`."""

from __future__ import annotations

import asyncio
import importlib.util
import threading
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager

from graphchaos.databases.base import Lease, Server
from graphchaos.errors import UsageError

_NEEDS = {
    "postgres": ("psycopg", "psycopg_pool", "langgraph.checkpoint.postgres"),
    "redis": ("redis", "langgraph.checkpoint.redis"),
    "valkey": ("valkey", "langgraph_checkpoint_aws"),
}


class Databases:
    """The clients block, so each call runs on a thread, and ends even if the run is interrupted."""

    def __init__(self) -> None:
        self._servers: dict[str, Server] = {}
        self._stack = ExitStack()
        self._changing = threading.Lock()

    async def prepare(self, kind: str) -> None:
        """Finds or starts the server for `postgres`, `redis` or `valkey`, before any trial."""
        await asyncio.to_thread(self._prepare, kind)

    def _prepare(self, kind: str) -> None:
        with self._changing, ExitStack() as stack:
            if kind not in self._servers:
                self._servers[kind] = _open(kind, stack)
                self._stack.push(stack.pop_all())

    @asynccontextmanager
    async def lease(self, kind: str, thread: str = "") -> AsyncIterator[Lease]:
        """Raises on leaving if the server died meanwhile: that trial must not be judged."""
        server = self._servers[kind]
        taking = asyncio.ensure_future(asyncio.to_thread(server.take))
        try:
            yield await asyncio.shield(taking)
        finally:
            await asyncio.shield(asyncio.to_thread(server.give_back, await taking, thread))

    async def was_used(self, kind: str, lease: Lease, thread: str) -> bool:
        return await asyncio.to_thread(self._servers[kind].was_used, lease, thread)

    async def close(self) -> None:
        await asyncio.shield(asyncio.to_thread(self._close))

    def _close(self) -> None:
        with self._changing:
            self._servers.clear()
            self._stack.close()


def _open(kind: str, stack: ExitStack) -> Server:
    if not all(map(_is_installed, _NEEDS[kind])):
        raise UsageError(f"'{kind}' needs an extra: pip install 'graphchaos[{kind}]'")
    if kind == "postgres":
        from graphchaos.databases.postgres import Postgres

        return Postgres(stack)
    from graphchaos.databases.redis import Redis

    return Redis(kind, stack)


def _is_installed(module: str) -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except ModuleNotFoundError:
        return False
