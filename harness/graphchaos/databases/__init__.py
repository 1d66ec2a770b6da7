"""Postgres and Redis servers, for `checkpointer`, `store` and the agent's own data."""

from __future__ import annotations

import asyncio
import importlib.util
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress

from graphchaos.common.errors import UsageError
from graphchaos.common.extras import install_extra
from graphchaos.databases.base import DatabaseServer, Lease

REDIS_POOL = "redis pool"  # A whole server for each trial.
_NEEDS = {
    REDIS_POOL: (),
    "postgres": ("psycopg_pool", "langgraph.checkpoint.postgres"),
    "redis": ("redis", "langgraph.checkpoint.redis"),
    "valkey": ("valkey", "langgraph_checkpoint_aws"),
}


class Databases:
    """The clients block, so each call runs on a thread, and ends even if the run is interrupted."""

    def __init__(self) -> None:
        self._servers: dict[str, DatabaseServer] = {}
        self._stack = ExitStack()
        self._preparing = asyncio.Lock()

    async def prepare(self, kind: str) -> None:
        """Finds or starts the server for `postgres`, `redis` or `valkey`, before any trial."""
        if not all(map(_is_installed, _NEEDS[kind])):
            raise UsageError(f"'{kind}' needs an extra: {install_extra(kind)}")
        await self._prepare(kind)

    async def prepare_bare_postgres(self) -> None:
        """The same server, where LangGraph's saver may not be installed."""
        await self._prepare("postgres")

    async def _prepare(self, kind: str) -> None:
        async with self._preparing:
            if kind in self._servers:
                return
            stack = self._stack.enter_context(ExitStack())
            opening = asyncio.ensure_future(asyncio.to_thread(_open, kind, stack))
            try:
                self._servers[kind] = await asyncio.shield(opening)
            except BaseException:
                # Stopping the server ends the wait for it, which an image's pull makes long.
                while not opening.done():
                    await asyncio.to_thread(stack.close)
                    await asyncio.wait([opening], timeout=0.1)
                with suppress(Exception):
                    opening.result()
                await asyncio.to_thread(stack.close)
                raise

    @asynccontextmanager
    async def lease(self, kind: str, thread: str, like: str = "") -> AsyncIterator[Lease]:
        """Raises on leaving if the server died meanwhile: that trial must not be judged."""
        server = self._servers[kind]
        taking = asyncio.ensure_future(asyncio.to_thread(server.take, like))
        try:
            yield await asyncio.shield(taking)
        finally:
            await asyncio.shield(asyncio.to_thread(server.give_back, await taking, thread))

    async def keep(self, kind: str) -> Lease:
        """A share that lasts for the run, for others to be `like`."""
        return await asyncio.to_thread(self._servers[kind].take)

    def is_users(self, kind: str) -> bool:
        return self._servers[kind].is_users

    async def was_used(self, kind: str, lease: Lease, thread: str) -> bool:
        return await asyncio.to_thread(self._servers[kind].was_used, lease, thread)

    async def close(self) -> None:
        await asyncio.shield(asyncio.to_thread(self._stack.close))


def _open(kind: str, stack: ExitStack) -> DatabaseServer:
    if kind == "postgres":
        from graphchaos.databases.postgres import PostgresServer

        return PostgresServer(stack)
    if kind == REDIS_POOL:
        from graphchaos.databases.redis_pool import RedisPool

        return RedisPool(stack)
    from graphchaos.databases.redis import RedisServer

    return RedisServer(kind, stack)


def _is_installed(module: str) -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except ModuleNotFoundError:
        return False
