"""Opens the checkpointer and the store that a scenario asks for."""

from __future__ import annotations

import os
import sqlite3
import threading
from collections.abc import Iterable
from contextlib import AsyncExitStack, closing
from typing import Any

import aiosqlite
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore

from graphchaos.formats.protocol import Job

# What the kernel has taken survives a killed process. Only a power cut needs fsync.
_NO_FSYNC = "PRAGMA synchronous=OFF"


async def open_saver(
    kind: str, job: Job, stack: AsyncExitStack, *, is_async: bool, own: Any = None
) -> Any:
    """It takes over the serializer of the graph's `own`, which may encrypt or know more types."""
    saver = await _open_saver(kind, job, stack, is_async=is_async, own=own)
    # The Redis saver works only with the serializer that it brings.
    if kind != "redis" and saver is not own and (serde := getattr(own, "serde", None)):
        saver.serde = serde
    return saver


async def _open_saver(
    kind: str, job: Job, stack: AsyncExitStack, *, is_async: bool, own: Any
) -> Any:
    if kind == "memory":
        return InMemorySaver()
    if kind != "sqlite":
        from graphchaos.worker.graph import server_savers

        return await server_savers.open_saver(kind, job, stack, is_async=is_async, own=own)
    file = os.path.join(job.scratch, "checkpoints.sqlite")
    if is_async:
        connection = await stack.enter_async_context(aiosqlite.connect(file))
        await connection.execute(_NO_FSYNC)
        return AsyncSqliteSaver(connection)
    blocking = stack.enter_context(closing(sqlite3.connect(file, check_same_thread=False)))
    blocking.execute(_NO_FSYNC)
    return SqliteSaver(blocking)


class _SqliteStore(BaseStore):
    """Serves async graphs too. Most agents never use it, so it is imported only when one does."""

    supports_ttl = True

    def __init__(self, file: str) -> None:
        self._file = file
        self._lock = threading.Lock()
        self._store: BaseStore | None = None

    def batch(self, ops: Iterable[Any]) -> list[Any]:
        with self._lock:
            if self._store is None:
                from langgraph.store.sqlite import SqliteStore

                options: Any = {"check_same_thread": False, "isolation_level": None}
                connection = sqlite3.connect(self._file, **options)
                connection.execute(_NO_FSYNC)
                self._store = SqliteStore(connection)
            return self._store.batch(ops)

    async def abatch(self, ops: Iterable[Any]) -> list[Any]:
        return self.batch(ops)


async def open_store(kind: str, job: Job, stack: AsyncExitStack, *, is_async: bool) -> Any:
    if kind == "none":
        return None
    if kind == "memory":
        return InMemoryStore()
    if kind != "sqlite":
        from graphchaos.worker.graph import server_savers

        return await server_savers.open_store(job, stack, is_async=is_async)
    return _SqliteStore(os.path.join(job.scratch, "store.sqlite"))


def is_volatile(saver: Any) -> bool:
    """Whether its checkpoints die with the process."""
    connection = getattr(saver, "conn", None)
    if isinstance(connection, sqlite3.Connection):
        try:
            return not connection.execute("PRAGMA database_list").fetchone()[2]
        except sqlite3.Error:
            return False
    return isinstance(saver, InMemorySaver)
