"""Watches every attempt of every node and `@task`, in subgraphs too, from inside LangGraph."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Any

from langgraph.errors import GraphBubbleUp, GraphInterrupt, ParentCommand

from graphchaos.history.events import Doubt, NodeEnded, NodeStarted
from graphchaos.history.json_data import describe
from graphchaos.worker.base.channel import CHANNEL
from graphchaos.worker.base.context import PROGRESS, Task
from graphchaos.worker.base.unseen_writes import UNSEEN_WRITES
from graphchaos.worker.graph.answers import ANSWERS
from graphchaos.worker.graph.caller import CALLER, Cancelled
from graphchaos.worker.order import task_keys
from graphchaos.worker.order.arrivals import POINTS
from graphchaos.worker.order.branching import await_turn, note_siblings
from graphchaos.worker.order.holds import HoldKind, LoopHold, ThreadHold, run_blocking
from graphchaos.worker.order.scheduler import SCHEDULER
from graphchaos.worker.probes.breakers import BREAKERS
from graphchaos.worker.probes.error_log import ERROR_LOG

RAISERS: dict[int, tuple[BaseException, str]] = {}  # id() → the innermost node that raised it.


class WatchedRunnable:
    """Stands in for a task's runnable."""

    def __init__(self, proc: Any, writes: Any, name: str, task: Task) -> None:
        self._proc = proc
        self._writes = writes
        self._task = task
        self._name = name

    def __getattr__(self, name: str) -> Any:
        return getattr(self._proc, name)

    def invoke(self, input: Any, config: Any = None, **kwargs: Any) -> Any:
        run_blocking(self._start(ThreadHold))
        try:
            with self._attempt(input):
                CALLER.stop_if_cancelled()
                result = self._proc.invoke(input, config, **kwargs)
                CALLER.stop_if_cancelled()
        except ParentCommand:
            run_blocking(self._end(ThreadHold))
            raise
        run_blocking(self._end(ThreadHold))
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
        UNSEEN_WRITES.sweep()  # What was written until now is not this task's doing.
        self._task.attempts += 1
        self._task.questions = 0
        PROGRESS.started.update((self._task.id, self._name))
        task_keys.begin_attempt(self._task.id, is_retry=self._task.attempts > 1)
        if self._task.attempts > 1:
            await await_turn(hold)
        note_siblings(self._task)
        await POINTS.reach(f"node:{self._task.name}:start", hold)

    async def _end(self, hold: HoldKind) -> None:
        await POINTS.reach(f"node:{self._task.name}:end", hold)

    @contextmanager
    def _attempt(self, input: Any) -> Iterator[None]:
        task = self._task
        breakers, errors = BREAKERS.in_input(input), ERROR_LOG.in_input(input)
        # Flushed, so that the history names the node even if it takes the process down.
        CHANNEL.record(NodeStarted(node=task.name, task=task.key, source=task.source), flush=True)
        ended = NodeEnded(node=task.name, task=task.key, status="ok")
        try:
            yield
        except GraphInterrupt as interrupted:
            ended.status = "interrupted"
            ANSWERS.note(task, interrupted)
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
            RAISERS.setdefault(id(error), (error, task.name))
            raise
        else:
            BREAKERS.in_output(task.key, breakers, list(self._writes))
            ERROR_LOG.in_output(task, errors, list(self._writes))
        finally:
            UNSEEN_WRITES.sweep()
            CHANNEL.record(ended)


def require_seen(name: str, task_id: str | None = None) -> None:
    """For a task that has finished. If we never saw it start, it had no points and no history."""
    if (task_id or name) not in PROGRESS.started and name != "__start__" and SCHEDULER.active:
        message = f"this version of LangGraph ran {name} where graphchaos cannot see"
        CHANNEL.record(Doubt(reason="unsupported_langgraph", message=message))
