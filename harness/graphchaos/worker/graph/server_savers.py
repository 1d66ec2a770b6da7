"""The published savers and store for Postgres, Redis and Valkey."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AsyncExitStack
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

from langgraph.checkpoint.base import BaseCheckpointSaver

from graphchaos.formats.protocol import Job
from graphchaos.worker.graph import agent_server

# The sync class, then the async one.
_SAVERS = {
    "postgres": (
        "langgraph.checkpoint.postgres:PostgresSaver",
        "langgraph.checkpoint.postgres.aio:AsyncPostgresSaver",
    ),
    "redis": (
        "langgraph.checkpoint.redis:RedisSaver",
        "langgraph.checkpoint.redis.aio:AsyncRedisSaver",
    ),
    "valkey": ("langgraph_checkpoint_aws:ValkeySaver", "langgraph_checkpoint_aws:AsyncValkeySaver"),
}
_STORES = ("langgraph.store.postgres:PostgresStore", "langgraph.store.postgres:AsyncPostgresStore")
_DEEPEST_WRAPPER = 4


async def open_saver(
    kind: str, job: Job, stack: AsyncExitStack, *, is_async: bool, own: Any = None
) -> Any:
    """Keeps the graph's `own` saver if the agent built it on this trial's server.

    How it connects, and reconnects, is then what the trial tests. Any other might write to real
    data, and would not meet a link fault.
    """
    url = job.checkpointer_url or ""
    first = job.process == 1
    if not _is_built_on(own, url):
        # The Redis saver's setup also prepares the object.
        set_up = first or kind == "redis"
        return await _open(_SAVERS[kind], url, stack, is_async=is_async, set_up=set_up)
    if first and kind != "valkey":
        # As a deploy's migration would, and not on the agent's connection.
        async with AsyncExitStack() as briefly:
            await _open(_SAVERS[kind], url, briefly, is_async=False, set_up=True)
    return own


async def open_store(job: Job, stack: AsyncExitStack, *, is_async: bool) -> Any:
    url = job.store_url or ""
    index, first = agent_server.store_index(job), job.process == 1
    return await _open(_STORES, url, stack, is_async=is_async, set_up=first, index=index)


async def _open(
    classes: tuple[str, str],
    url: str,
    stack: AsyncExitStack,
    *,
    is_async: bool,
    set_up: bool,
    **options: Any,
) -> Any:
    module, _, name = classes[is_async].partition(":")
    opening = getattr(import_module(module), name).from_conn_string(url, **options)
    opened = await stack.enter_async_context(opening) if is_async else stack.enter_context(opening)
    if set_up and hasattr(opened, "setup"):
        done = opened.setup()
        if is_async:
            await done
    return opened


def _is_built_on(saver: Any, url: str) -> bool:
    ours = urlsplit(url)
    found = {
        (_canonical(host), str(port), str(database))
        for host, port, database in _addresses(saver, _DEEPEST_WRAPPER)
    }
    return found == {(_canonical(ours.hostname), str(ours.port), ours.path.lstrip("/"))}


def _canonical(host: Any) -> str:
    return "127.0.0.1" if host == "localhost" else str(host)


def _addresses(saver: Any, depth: int) -> Iterator[tuple[Any, Any, Any]]:
    """Host, port and database of each client that a saver holds, itself or in one that it wraps."""
    if not depth or not isinstance(saver, BaseCheckpointSaver):
        return
    for held in vars(saver).values():
        libraries = {kind.__module__.partition(".")[0] for kind in type(held).__mro__}
        if "psycopg_pool" in libraries:
            yield _pool_address(held)
        elif "psycopg" in libraries and hasattr(held, "info") and not held.closed:
            yield held.info.host, held.info.port, held.info.dbname
        elif libraries & {"redis", "valkey"} and hasattr(held, "connection_pool"):
            settings = held.connection_pool.connection_kwargs
            yield settings.get("host"), settings.get("port"), settings.get("db", 0)
        else:
            yield from _addresses(held, depth - 1)


def _pool_address(pool: Any) -> tuple[Any, Any, Any]:
    from psycopg.conninfo import conninfo_to_dict

    # Either may be a function, which is the pool's to call.
    settings = conninfo_to_dict(pool.conninfo) if isinstance(pool.conninfo, str) else {}
    settings |= pool.kwargs if isinstance(pool.kwargs, dict) else {}
    return settings.get("host"), settings.get("port"), settings.get("dbname")
