"""From whatever `graph` names to a compiled graph with its saver and store."""

from __future__ import annotations

import inspect
import re
import typing
from contextlib import AbstractAsyncContextManager, AbstractContextManager, AsyncExitStack
from typing import Any

from langgraph.channels import UntrackedValue
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel

from graphchaos.formats.protocol import Job
from graphchaos.worker.graph import agent_server, savers
from graphchaos.worker.startup.importing import LoadError

_FORMS = "a StateGraph, a compiled graph, an @entrypoint, or a factory of one"
_A_CONFIG = "(?i)config|^cfg|^_"


def is_graph(value: Any) -> bool:
    return isinstance(value, StateGraph | Pregel)


def is_factory(target: Any) -> bool:
    managers = (AbstractContextManager, AbstractAsyncContextManager)
    return callable(target) and not is_graph(target) and not isinstance(target, managers)


def can_call_ahead(target: Any) -> bool:
    """Whether it is a factory that takes nothing of a trial's."""
    if not inspect.isfunction(target) or inspect.iscoroutinefunction(target):
        return False
    parameters = inspect.signature(target).parameters.values()
    return all(p.default is not p.empty and p.name != "config" for p in parameters)


def compiled(made: Any) -> Any:
    return made.compile() if isinstance(made, StateGraph) else made


def call_factory(target: Any, job: Job) -> Any:
    """A graph or context manager is returned as it is."""
    if job.server:
        agent_server.share_context(job)
    if not is_factory(target):
        return target
    parameters = list(inspect.signature(target).parameters.values())
    variadic = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    required = [p for p in parameters if p.default is p.empty and p.kind not in variadic]
    given: dict[str, Any] = {p.name: job.config for p in parameters if p.name == "config"}
    for parameter in required:
        if parameter.name in ("checkpointer", "saver"):
            given[parameter.name] = None  # `equip` gives the graph its saver.
        elif job.server and agent_server.takes_runtime(parameter):
            store = savers.sqlite_store(job)
            given[parameter.name] = agent_server.ServerRuntime(store, job.context)
        elif job.server or re.search(_A_CONFIG, f"{parameter.name} {parameter.annotation}"):
            given[parameter.name] = job.config
        else:
            problem = f"needs '{parameter.name}', but a factory is given only 'config'"
            raise LoadError(f"{job.graph} {problem}. Name a function that calls it.")
    unnamed = [p for p in parameters if p.kind is p.POSITIONAL_ONLY and p.name in given]
    return target(*[given.pop(p.name) for p in unnamed], **given)


def needs_loop(made: Any) -> bool:
    """True for what an async factory returns."""
    return inspect.isawaitable(made) or isinstance(made, AbstractAsyncContextManager)


async def unwrap(made: Any, job: Job, stack: AsyncExitStack) -> Pregel[Any, Any, Any, Any]:
    if inspect.isawaitable(made):
        made = await made
    if isinstance(made, AbstractAsyncContextManager):
        made = await stack.enter_async_context(made)
    elif isinstance(made, AbstractContextManager):
        made = stack.enter_context(made)
    if not is_graph(made):
        raise LoadError(f"{job.graph} gives a {type(made).__name__}. It should be {_FORMS}.")
    graph: Pregel[Any, Any, Any, Any] = compiled(made)
    return graph


async def equip(graph: Any, job: Job, stack: AsyncExitStack, *, is_async: bool) -> None:
    """Gives the graph its saver and store, in place: the agent may hold the same object."""
    has_saver, has_store = not isinstance(graph.checkpointer, bool | None), graph.store is not None
    for key, choice, has in (
        ("checkpointer", job.checkpointer, has_saver),
        ("store", job.store, has_store),
    ):
        if choice == "own" and not has:
            raise LoadError(f"'{key}: own', but {job.graph} was compiled without one")
    if job.server:  # It puts in a saver and a store of its own.
        has_saver = has_store = False
        agent_server.share_context(job, graph)
    if (kind := job.checkpointer or ("own" if has_saver else "sqlite")) != "own":
        graph.checkpointer = await savers.open_saver(
            kind, job, stack, is_async=is_async, own=graph.checkpointer
        )
    if (kind := job.store or ("own" if has_store else "sqlite")) != "own":
        graph.store = await savers.open_store(kind, job, stack, is_async=is_async)


def is_async_only(graph: Any) -> bool:
    if type(graph.checkpointer).__name__.startswith("Async"):
        return True
    for node in graph.nodes.values():
        if getattr(node, "timeout", None) is not None:
            return True
        if any(map(_runs_only_async, (node.bound, *node.subgraphs))):
            return True
    branches = getattr(getattr(graph, "builder", None), "branches", {})
    return any(_runs_only_async(b.path) for each in branches.values() for b in each.values())


def _runs_only_async(runnable: Any) -> bool:
    if isinstance(runnable, Pregel):
        return is_async_only(runnable)
    parts = [*getattr(runnable, "tools_by_name", {}).values(), *getattr(runnable, "steps", ())]
    asynchronous = getattr(runnable, "afunc", None) or getattr(runnable, "coroutine", None)
    only = asynchronous is not None and getattr(runnable, "func", None) is None
    return only or any(map(_runs_only_async, parts))


def unsaved_keys(graph: Any) -> list[str]:
    return [name for name, each in graph.channels.items() if isinstance(each, UntrackedValue)]


def default_context(graph: Any, job: Job) -> Any:
    schema = getattr(graph, "context_schema", None)
    has_schema = schema is not None and not isinstance(schema, typing.TypeVar)
    return {} if job.context is None and has_schema else job.context
