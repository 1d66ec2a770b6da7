"""The names in LangGraph and LangChain that we patch or read. If one moves, the run stops."""

from __future__ import annotations

import fnmatch
import importlib.metadata
import pkgutil
import re
from collections.abc import Iterable
from typing import NamedTuple


class MovedTargetError(RuntimeError):
    """It is no `ImportError`, which the agent's own code might catch."""


class Target(NamedTuple):
    name: str  # As `module:attribute`. The last part is a glob where versions differ.
    purpose: str
    since: tuple[int, ...] = ()  # The first version of LangGraph that must have it.


_RUNNER, _LOOP = "langgraph.pregel._runner", "langgraph.pregel._loop"
_EXECUTOR, _CALLBACKS = "langgraph.pregel._executor", "langchain_core.callbacks.manager"
_CHECKPOINTS = "tell checkpoints from other background work"

CORE = (
    Target(f"{_RUNNER}:run_with_retry", "see each task start and end"),
    Target(f"{_RUNNER}:arun_with_retry", "see each task start and end"),
    Target(f"{_RUNNER}:PregelRunner.commit", "notice a task that ran unseen"),
    Target(f"{_LOOP}:PregelLoop.tick", "number the calls of a subgraph"),
    Target(f"{_LOOP}:PregelLoop.accept_push", "number the calls of a @task"),
    Target(f"{_LOOP}:SyncPregelLoop.match_cached_writes", "see cache hits"),
    Target(f"{_LOOP}:AsyncPregelLoop.amatch_cached_writes", "see cache hits"),
    Target(f"{_LOOP}:SyncPregelLoop.*after_previous", _CHECKPOINTS),
    Target(f"{_LOOP}:AsyncPregelLoop.*after_previous", _CHECKPOINTS),
    Target(f"{_EXECUTOR}:BackgroundExecutor.submit", "order checkpoint writes"),
    Target(f"{_EXECUTOR}:BackgroundExecutor.done", "order checkpoint writes"),
    Target(f"{_EXECUTOR}:AsyncBackgroundExecutor.submit", "order checkpoint writes"),
    Target(f"{_EXECUTOR}:AsyncBackgroundExecutor.done", "order checkpoint writes"),
    Target("langgraph.channels:DeltaChannel", "know which writes are replayed", since=(1, 2, 5)),
    Target("langgraph.store.base.batch:AsyncBatchedBaseStore._task", "count a store's calls once"),
    Target("langgraph.types:interrupt", "see which answer each question gets"),
    Target(f"{_CALLBACKS}:CallbackManager.on_tool_start", "see each tool start"),
    Target(f"{_CALLBACKS}:AsyncCallbackManager.on_tool_start", "see each tool start"),
)
# Their module is slow to import, so these are checked only once the agent has imported it.
TOOL_NODE = tuple(
    Target(f"langgraph.prebuilt:ToolNode.{method}", "order parallel tool calls")
    for method in ("_parse_input", "_run_one", "_arun_one")
)


def require(targets: Iterable[Target]) -> None:
    for target in targets:
        if not locate(target)[1] and _langgraph_version() >= target.since:
            message = f"{target.name} is gone, and graphchaos needs it to {target.purpose}"
            raise MovedTargetError(message)


def locate(target: Target) -> tuple[object, list[str]]:
    """Returns the module or class that should have it, and those of its names that match."""
    module, _, path = target.name.partition(":")
    outer, _, pattern = path.rpartition(".")
    try:
        owner = pkgutil.resolve_name(f"{module}:{outer}")
    except (ImportError, AttributeError):
        return None, []
    return owner, fnmatch.filter(vars(owner), pattern)


def _langgraph_version() -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", importlib.metadata.version("langgraph"))[:3]))
