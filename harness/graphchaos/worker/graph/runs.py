"""Sees each run of a graph that an entry starts, so that no graph needs to be named."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import AsyncGenerator, Generator, Iterator
from contextlib import aclosing, contextmanager
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.errors import GraphInterrupt
from langgraph.types import Command

from graphchaos.formats.protocol import Job, Surveyed
from graphchaos.history.events import GraphRaised, GraphRun, GraphWaits
from graphchaos.history.json_data import describe
from graphchaos.worker.base import patches
from graphchaos.worker.base.context import CURRENT, innermost_line
from graphchaos.worker.graph import savers, survey
from graphchaos.worker.startup.importing import users_traceback
from graphchaos.worker.state import WorkerState


class GraphRuns:
    def __init__(self, worker: WorkerState, job: Job) -> None:
        self._worker, self._job = worker, job
        self._shapes: dict[tuple[str, ...], Surveyed] = {}  # An app may build a graph each time.
        patches.wrap(
            "langgraph.pregel:Pregel.stream", functools.partial(self._seeing, self._follow)
        )
        patches.wrap("langgraph.pregel._loop:PregelLoop._suppress_interrupt", self._noting_stops)
        patches.wrap(
            "langgraph.pregel:Pregel.astream", functools.partial(self._seeing, self._afollow)
        )

    def _noting_stops(self, real: Any) -> Any:
        def suppress_interrupt(loop: Any, kind: Any, error: Any, traceback: Any) -> Any:
            if isinstance(error, GraphInterrupt) and not loop.is_nested:
                self._worker.channel.record(GraphWaits())
            return real(loop, kind, error, traceback)

        return suppress_interrupt

    def _seeing(self, follow: Any, real: Any) -> Any:
        @functools.wraps(real)
        def stream(graph: Any, /, input: Any, config: Any = None, **options: Any) -> Any:
            task = CURRENT.get()
            if (task and not task.is_entry) or not self._worker.scheduler.active:
                return real(graph, input, config, **options)
            self._begin(graph, input, config or {}, options)
            return follow(real(graph, input, config, **options))

        return stream

    def _begin(self, graph: Any, input: Any, config: Any, options: dict[str, Any]) -> None:
        saver = graph.checkpointer if isinstance(graph.checkpointer, BaseCheckpointSaver) else None
        if saver and self._job.durability != "own":
            options.pop("checkpoint_during", None)
            options["durability"] = self._job.durability
        is_answer = isinstance(input, Command) and input.resume is not None
        run = GraphRun(
            how="answer" if is_answer else "resume" if input is None else "input",
            thread=_thread(config) or _thread(graph.config or {}),
            saver=type(saver).__name__ if saver else None,
            volatile=savers.is_volatile(saver),
            durability=options.get("durability") or "async",
            source=innermost_line(),
        )
        self._worker.channel.record(run)
        self._worker.progress.scheduled_writes = 0
        if run.how != "input" and (task := CURRENT.get()):
            self._worker.task_keys.graph_resumed(task.id, list(graph.nodes))
        if self._job.survey and (nodes := tuple(graph.nodes)) not in self._shapes:
            self._shapes[nodes] = survey.shape(graph)
            self._worker.channel.send(survey.together(list(self._shapes.values())))

    def _follow(self, chunks: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        with self._noting_errors():
            return (yield from chunks)

    async def _afollow(self, chunks: AsyncGenerator[Any, Any]) -> AsyncGenerator[Any, Any]:
        with self._noting_errors():
            async with aclosing(chunks):
                async for chunk in chunks:
                    yield chunk

    @contextmanager
    def _noting_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            text, source = users_traceback(error)
            _, node = self._worker.progress.raisers.get(id(error), (None, None))
            raised = GraphRaised(error=describe(error), traceback=text[-8000:], source=source)
            raised.node = node
            self._worker.channel.record(raised)
            raise
        finally:
            self._worker.progress.scheduled_writes = 0


def _thread(config: Any) -> str | None:
    id = (config.get("configurable") or {}).get("thread_id", config.get("thread_id"))
    return None if id is None else hashlib.sha256(str(id).encode()).hexdigest()[:12]
