"""Installs our hooks into LangGraph."""

from __future__ import annotations

from graphchaos.worker.base import patches
from graphchaos.worker.graph import interrupts, survey, tool_calls
from graphchaos.worker.graph.stores import StoreWatcher
from graphchaos.worker.graph.task_patches import TaskWatcher
from graphchaos.worker.graph.write_patches import WriteInterceptor
from graphchaos.worker.state import WorkerState


def install(worker: WorkerState) -> None:
    """Raises `MovedTargetError`, before it has patched anything, if this LangGraph does not fit."""
    patches.require("langgraph")
    for watcher in (TaskWatcher, WriteInterceptor, StoreWatcher):
        worker.shared(watcher)
    survey.watch_tools(worker)
    interrupts.install(worker)
    worker.when_imported("langgraph.prebuilt", lambda: tool_calls.install(worker))
