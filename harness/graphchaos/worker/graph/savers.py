"""Opens the checkpointer and the store that a scenario asks for."""

from __future__ import annotations

import functools
import os
import sqlite3
import sys
import threading
from collections.abc import Iterable
from contextlib import AsyncExitStack, closing
from typing import Any

import aiosqlite
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.store.base import BaseStore, PutOp, SearchOp
from langgraph.store.memory import InMemoryStore

from graphchaos.formats.protocol import Job
from graphchaos.worker.graph import agent_server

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

    def __init__(self, file: str, index: Any) -> None:
        self._file, self._index = file, index
        self._lock = threading.Lock()

    @functools.cached_property
    def _items(self) -> BaseStore:
        from langgraph.store.sqlite import SqliteStore

        options: Any = {"check_same_thread": False, "isolation_level": None}
        connection = sqlite3.connect(self._file, **options)
        connection.execute(_NO_FSYNC)
        return SqliteStore(connection)

    @functools.cached_property
    def _vectors(self) -> BaseStore:
        """SQLite's own index is an extension, which many builds of Python cannot load."""
        vectors = InMemoryStore(index=self._index)
        saved = self._items.search((), limit=sys.maxsize)
        vectors.batch([PutOp(item.namespace, item.key, item.value) for item in saved])
        return vectors

    def batch(self, ops: Iterable[Any]) -> list[Any]:
        with self._lock:
            return [self._run(op) for op in ops] if self._index else self._items.batch(ops)

    def _run(self, op: Any) -> Any:
        if isinstance(op, SearchOp) and op.query:
            return self._vectors.batch([op])[0]
        if isinstance(op, PutOp):
            self._vectors.batch([op])
        return self._items.batch([op])[0]

    async def abatch(self, ops: Iterable[Any]) -> list[Any]:
        return self.batch(ops)


async def open_store(kind: str, job: Job, stack: AsyncExitStack, *, is_async: bool) -> Any:
    if kind == "none":
        return None
    if kind == "memory":
        return InMemoryStore(index=agent_server.store_index(job))
    if kind != "sqlite":
        from graphchaos.worker.graph import server_savers

        return await server_savers.open_store(job, stack, is_async=is_async)
    return sqlite_store(job)


def sqlite_store(job: Job) -> BaseStore:
    return _SqliteStore(os.path.join(job.scratch, "store.sqlite"), agent_server.store_index(job))


def is_volatile(saver: Any) -> bool:
    """Whether its checkpoints die with the process."""
    connection = getattr(saver, "conn", None)
    if isinstance(connection, sqlite3.Connection):
        try:
            return not connection.execute("PRAGMA database_list").fetchone()[2]
        except sqlite3.Error:
            return False
    return isinstance(saver, InMemorySaver)
