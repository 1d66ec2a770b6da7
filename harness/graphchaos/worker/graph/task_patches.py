"""Patches LangGraph so that each task is identified, watched and started in its turn."""

from __future__ import annotations

import dataclasses
import functools
import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from langgraph.errors import GraphInterrupt

from graphchaos.formats.branches import Fork
from graphchaos.history.events import CacheHit
from graphchaos.worker.base import patches
from graphchaos.worker.base.context import CURRENT, Task, branch_of, is_users
from graphchaos.worker.graph.tasks import WatchedRunnable, require_seen
from graphchaos.worker.order.holds import LoopHold, run_blocking
from graphchaos.worker.state import WorkerState

_RUNNER, _LOOP = "langgraph.pregel._runner", "langgraph.pregel._loop"


class TaskWatcher:
    def __init__(self, worker: WorkerState) -> None:
        self._worker = worker
        self._declared: dict[str, int] = {}  # By task id: where its node was added to its graph.
        self._count_calls()
        self._watch_tasks()

    def _identify(self, pregel_task: Any) -> Task:
        parent = CURRENT.get()
        path = pregel_task.path
        is_call = len(path) > 2 and isinstance(path[1], tuple)
        # A `@task` belongs to its caller's graph. Any other task inside a task is in a subgraph.
        graph = ""
        if parent and not parent.is_entry:
            graph = parent.graph if is_call else f"{parent.name}/"
        step = pregel_task.config["metadata"].get("langgraph_step", 0)
        place = self._worker.task_keys.place(
            pregel_task.id, step, pregel_task.name, _index(pregel_task)
        )
        order = (*(parent.order if parent else ()), place)
        name, source = graph + pregel_task.name, _source(pregel_task.proc)
        branch = (*branch_of(parent), self._fork(pregel_task))
        task = Task(pregel_task.id, name, graph, order, source, parent, step=step, branch=branch)
        self._worker.progress.tasks[pregel_task.id] = task
        return task

    def _fork(self, pregel_task: Any) -> Fork:
        index = _index(pregel_task)
        is_numbered = any(type(part) is int for part in pregel_task.path[1:])
        label = f"{pregel_task.name}[{index}]" if is_numbered else pregel_task.name
        return Fork(label, (self._declared.get(pregel_task.id, 0), index))

    @contextmanager
    def _probed(self, pregel_task: Any) -> Iterator[Any]:
        if pregel_task.name == "__start__" or not self._worker.scheduler.active:
            yield pregel_task
            return
        task = self._identify(pregel_task)
        token = CURRENT.set(task)
        self._worker.progress.running.add(task)
        try:
            yield dataclasses.replace(
                pregel_task,
                proc=WatchedRunnable(
                    self._worker, pregel_task.proc, pregel_task.writes, pregel_task.name, task
                ),
            )
        finally:
            self._worker.progress.running.discard(task)
            CURRENT.reset(token)

    def _note_cache_hits(self, pregel_tasks: Any) -> Any:
        for pregel_task in pregel_tasks:
            self._worker.channel.record(CacheHit(node=self._identify(pregel_task).name))
        return pregel_tasks

    def _watch_tasks(self) -> None:
        def run_with_retry(task: Any, *args: Any, **kwargs: Any) -> Any:
            with self._probed(task) as probed:
                if probed is not task:
                    run_blocking(
                        self._worker.branching.await_turn(self._worker.scheduler.thread_hold)
                    )
                return run(probed, *args, **kwargs)

        async def arun_with_retry(task: Any, *args: Any, **kwargs: Any) -> Any:
            with self._probed(task) as probed:
                # Before LangGraph starts the node's own timeout.
                if probed is not task:
                    await self._worker.branching.await_turn(LoopHold)
                return await arun(probed, *args, **kwargs)

        def commit_seen(runner: Any, task: Any, exception: BaseException | None) -> Any:
            if exception is None or isinstance(exception, GraphInterrupt):
                require_seen(self._worker, task.name, task.id)
            return commit(runner, task, exception)

        def match_cached_writes(loop: Any) -> Any:
            return self._note_cache_hits(match(loop))

        async def amatch_cached_writes(loop: Any) -> Any:
            return self._note_cache_hits(await amatch(loop))

        run = patches.patch(f"{_RUNNER}:run_with_retry", run_with_retry)
        arun = patches.patch(f"{_RUNNER}:arun_with_retry", arun_with_retry)
        commit = patches.patch(f"{_RUNNER}:PregelRunner.commit", commit_seen)
        match = patches.patch(f"{_LOOP}:SyncPregelLoop.match_cached_writes", match_cached_writes)
        amatch = patches.patch(
            f"{_LOOP}:AsyncPregelLoop.amatch_cached_writes", amatch_cached_writes
        )

    def _count_calls(self) -> None:
        def init_counted(loop: Any, *args: Any, **kwargs: Any) -> None:
            """Counted here, since a call that finished before a restart runs no task after it."""
            init(loop, *args, **kwargs)
            loop.graphchaos_nth = self._worker.task_keys.graph_called(loop.nodes)
            loop.graphchaos_declared = {name: place for place, name in enumerate(loop.nodes)}

        def tick_counted(loop: Any, *args: Any, **kwargs: Any) -> Any:
            more = tick(loop, *args, **kwargs)
            for task in loop.tasks.values() if more else ():
                self._declared[task.id] = loop.graphchaos_declared.get(task.name, 0)
                if nth := loop.graphchaos_nth.get(task.name):
                    self._worker.task_keys.in_a_repeated_call(task.id, nth, _index(task))
            return more

        def accept_counted(loop: Any, caller: Any, number: int, *args: Any, **kwargs: Any) -> Any:
            task = accept_push(loop, caller, number, *args, **kwargs)
            self._worker.task_keys.task_called(caller.id, number, task and task.id)
            return task

        init = patches.patch(f"{_LOOP}:PregelLoop.__init__", init_counted)
        tick = patches.patch(f"{_LOOP}:PregelLoop.tick", tick_counted)
        accept_push = patches.patch(f"{_LOOP}:PregelLoop.accept_push", accept_counted)


def _source(proc: Any) -> str | None:
    runnable = getattr(proc, "steps", [proc])[0]
    function: Any = getattr(runnable, "func", None) or getattr(runnable, "afunc", None)
    while isinstance(function, functools.partial):
        function = function.func
    code = getattr(inspect.unwrap(function), "__code__", None)
    return (
        f"{code.co_filename}:{code.co_firstlineno}" if code and is_users(code.co_filename) else None
    )


def _index(pregel_task: Any) -> int:
    return next((part for part in pregel_task.path[1:] if type(part) is int), 0)
