"""Watches every attempt of every node and `@task`, in subgraphs too, from inside LangGraph."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Any

from langgraph.errors import GraphBubbleUp, GraphInterrupt, ParentCommand

from graphchaos.formats.points import Point
from graphchaos.history.events import Doubt, NodeEnded, NodeStarted
from graphchaos.history.json_data import describe
from graphchaos.worker.base.context import Task
from graphchaos.worker.order.holds import HoldKind, LoopHold, run_blocking
from graphchaos.worker.state import WorkerState
from graphchaos.worker.turn.caller import Cancelled


class WatchedRunnable:
    """Stands in for a task's runnable."""

    def __init__(self, worker: WorkerState, proc: Any, writes: Any, name: str, task: Task) -> None:
        self._worker = worker
        self._proc = proc
        self._writes = writes
        self._task = task
        self._name = name

    def __getattr__(self, name: str) -> Any:
        return getattr(self._proc, name)

    def invoke(self, input: Any, config: Any = None, **kwargs: Any) -> Any:
        run_blocking(self._start(self._worker.scheduler.thread_hold))
        try:
            with self._attempt(input):
                self._worker.caller.stop_if_cancelled()
                result = self._proc.invoke(input, config, **kwargs)
                self._worker.caller.stop_if_cancelled()
        except ParentCommand:
            run_blocking(self._end(self._worker.scheduler.thread_hold))
            raise
        run_blocking(self._end(self._worker.scheduler.thread_hold))
        return result

    async def ainvoke(self, input: Any, config: Any = None, **kwargs: Any) -> Any:
        await self._start(LoopHold)
        try:
            with self._attempt(input):
                result = await self._proc.ainvoke(input, config, **kwargs)
        except ParentCommand:
            await self._end(LoopHold)
            raise
        await self._end(LoopHold)
        return result

    async def astream(self, input: Any, config: Any = None, **kwargs: Any) -> AsyncIterator[Any]:
        await self._start(LoopHold)
        with self._attempt(input):
            async for chunk in self._proc.astream(input, config, **kwargs):
                yield chunk
        await self._end(LoopHold)

    async def _start(self, hold: HoldKind) -> None:
        self._worker.unseen_writes.sweep()  # What was written until now is not this task's doing.
        self._task.attempts += 1
        self._worker.progress.attempts += 1
        self._task.questions = 0
        self._worker.progress.started.update((self._task.id, self._name))
        self._worker.task_keys.begin_attempt(self._task.id, is_retry=self._task.attempts > 1)
        if self._task.attempts > 1:
            await self._worker.branching.await_turn(hold)
        self._worker.branching.note_siblings(self._task)
        await self._worker.points.reach(Point("node", self._task.name, "start"), hold)

    async def _end(self, hold: HoldKind) -> None:
        await self._worker.points.reach(Point("node", self._task.name, "end"), hold)

    @contextmanager
    def _attempt(self, input: Any) -> Iterator[None]:
        task = self._task
        breakers, errors = (
            self._worker.breakers.in_input(input),
            self._worker.error_log.in_input(input),
        )
        # Flushed, so that the history names the node even if it takes the process down.
        self._worker.channel.record(
            NodeStarted(node=task.name, task=task.key, source=task.source), flush=True
        )
        ended = NodeEnded(node=task.name, task=task.key, status="ok")
        try:
            yield
        except GraphInterrupt as interrupted:
            ended.status = "interrupted"
            self._worker.answers.note(task, interrupted)
            raise
        except ParentCommand:
            raise
        except Cancelled:
            ended.status = "cancelled"
            self._writes.clear()  # As with a thread whose caller has gone: its result is dropped.
            raise
        except (GraphBubbleUp, asyncio.CancelledError):
            ended.status = "cancelled"
            raise
        except BaseException as error:
            ended.status, ended.error = "error", describe(error)
            self._worker.progress.raisers.setdefault(id(error), (error, task.name))
            raise
        else:
            self._worker.breakers.in_output(task.key, breakers, list(self._writes))
            self._worker.error_log.in_output(task, errors, list(self._writes))
        finally:
            self._worker.unseen_writes.sweep()
            self._worker.channel.record(ended)


def require_seen(worker: WorkerState, name: str, task_id: str | None = None) -> None:
    """For a task that has finished. If we never saw it start, it had no points and no history."""
    if (
        (task_id or name) not in worker.progress.started
        and name != "__start__"
        and worker.scheduler.active
    ):
        message = f"this version of LangGraph ran {name} where graphchaos cannot see"
        worker.channel.record(Doubt(reason="unsupported_langgraph", message=message))
