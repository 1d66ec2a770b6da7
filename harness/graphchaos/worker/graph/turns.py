"""Runs turns on the thread, as a careful caller of LangGraph would.

Written once as coroutines. For a sync graph they never suspend, and no event loop runs.
"""

from __future__ import annotations

from contextlib import closing
from typing import Any

from langgraph import errors
from langgraph.types import Command

from graphchaos.formats.points import PLACEHOLDER_STEP, Point
from graphchaos.formats.protocol import Job, NotReopened, ReopenTurn, RunTurn, TurnHead
from graphchaos.history.events import Doubt, TurnCancelled, TurnEnded, TurnStarted
from graphchaos.history.json_data import plain
from graphchaos.worker.graph.chunks import Chunks
from graphchaos.worker.order.holds import HoldKind, LoopHold
from graphchaos.worker.probes.failure import failure_of
from graphchaos.worker.probes.host import Host
from graphchaos.worker.state import WorkerState
from graphchaos.worker.turn.caller import Cancelled

Drained: type[Exception] = getattr(errors, "GraphDrained", type("NoDrain", (Exception,), {}))
_MOST_IDLE_RESUMES = 3


class StuckAtBreakpoint(Exception):
    pass


class Turns:
    def __init__(
        self,
        worker: WorkerState,
        graph: Any,
        job: Job,
        options: dict[str, Any],
        probes: list[Host],
        *,
        is_async: bool,
    ) -> None:
        self._worker = worker
        self._graph = graph
        self._job = job
        self._options = options
        self._probes = probes
        self._is_async = is_async
        self._hold: HoldKind = LoopHold if is_async else self._worker.scheduler.thread_hold
        self._state: Any = None
        self._has_updated = False  # In the last invocation, if only from a cache.

    async def run(self, command: RunTurn | ReopenTurn) -> None:
        self._worker.channel.turn = command.turn
        self._state = None
        self._worker.progress.raisers.clear()
        try:
            if isinstance(command, RunTurn):
                for probe in self._probes:
                    command.input = probe.on_input(command.input)
                await self._to_end(await self._opening(command), self._job.config)
            elif config := await self._reopen(command):
                await self._to_end(None, config)
            else:
                return self._worker.channel.send(NotReopened())
        except Drained:
            raise
        except Cancelled:
            self._worker.channel.record(TurnCancelled(), flush=True)
        except BaseException as error:
            self._worker.channel.record(failure_of(self._worker, self._probes, error), flush=True)
        else:
            self._worker.breakers.in_state(self._state)
            self._worker.channel.record(TurnEnded(state=plain(self._state)), flush=True)
        return None

    async def _reopen(self, command: ReopenTurn) -> Any:
        reopen = next(probe.reopen for probe in self._probes if probe.order.fault == command.fault)
        assert reopen is not None
        return await reopen(self._graph, self._job.config, command.head, self._is_async)

    async def _call(self, owner: Any, method: str, *args: Any) -> Any:
        if self._is_async:
            return await getattr(owner, f"a{method}")(*args)
        return getattr(owner, method)(*args)

    async def _opening(self, command: RunTurn) -> Any:
        """What to invoke first. `get_state().next` cannot tell whether a thread has finished."""
        if not command.takeover:
            self._worker.channel.record(TurnStarted(how="input"))
            self._worker.answers.questions.forget(command.turn)
        saved = await self._call(self._graph.checkpointer, "get_tuple", self._job.config)
        is_real = saved and saved.metadata.get("step") != PLACEHOLDER_STEP
        head = saved.checkpoint["id"] if is_real else None
        if not command.takeover:
            self._worker.channel.send(TurnHead(head), flush=False)
            return command.input
        if head is None or head == command.head:
            self._worker.channel.record(TurnStarted(how="scratch"))
            return command.input
        # invoke(None) would run an asking node once more, making a duplicate of our own.
        snapshot = await self._call(self._graph, "get_state", self._job.config)
        waiting = [
            task for task in snapshot.tasks if task.name in snapshot.next or task.result is None
        ]
        interrupts = [interrupt for task in waiting for interrupt in task.interrupts]
        self._worker.channel.record(TurnStarted(how="answer" if interrupts else "resume"))
        return self._answer(interrupts) if interrupts else None

    async def _to_end(self, input: Any, config: Any) -> None:
        started, idle_resumes = -1, 0
        with self._worker.caller.in_a_turn(is_async=self._is_async):
            while (interrupts := await self._invoke(input, config)) is not None:
                config = self._job.config
                has_moved = (
                    interrupts or self._has_updated or len(self._worker.progress.started) > started
                )
                started, idle_resumes = (
                    len(self._worker.progress.started),
                    0 if has_moved else idle_resumes + 1,
                )
                if idle_resumes == _MOST_IDLE_RESUMES:
                    raise StuckAtBreakpoint("each resume stops there again, and runs no node")
                input = await self._at_a_stop(interrupts)

    async def _at_a_stop(self, interrupts: list[Any]) -> Command[Any] | None:
        if interrupts:
            nodes = [self._worker.answers.askers.get(interrupt.id, "?") for interrupt in interrupts]
        else:  # A static breakpoint.
            nodes = (await self._call(self._graph, "get_state", self._job.config)).next
        for node in sorted(set(nodes)):
            await self._worker.points.reach(Point("interrupt", node), self._hold)
            self._worker.caller.stop_if_cancelled()
        if self._worker.caller.withholds_answer:
            self._worker.caller.withholds_answer = False
            self._worker.channel.record(TurnStarted(how="unanswered"))
            return None
        return self._answer(interrupts) if interrupts else None

    async def _invoke(self, input: Any, config: Any) -> list[Any] | None:
        """Streams the modes that `invoke` does. Returns the interrupts, if it stopped for any."""
        modes = ["updates", "values", *filter(None, [self._job.stream])]
        options = self._options | {"stream_mode": modes}
        chunks = Chunks(self._worker, self._graph, self._state)
        if self._is_async:
            async for mode, chunk in self._graph.astream(input, config, **options):
                chunks.take(mode, chunk)
        else:
            with closing(self._graph.stream(input, config, **options)) as stream:
                for mode, chunk in stream:
                    chunks.take(mode, chunk)
                    self._worker.caller.stop_if_cancelled()
        self._state, self._has_updated = chunks.state, chunks.has_updates
        self._worker.progress.scheduled_writes = 0
        if not self._worker.writes.seen and input is not None:
            message = "this version of LangGraph writes checkpoints where graphchaos cannot see"
            self._worker.channel.record(Doubt(reason="unsupported_langgraph", message=message))
        stops = chunks.stops
        return list({i.id: i for each in stops for i in each}.values()) if stops else None

    def _answer(self, interrupts: list[Any]) -> Command[Any]:
        """By id: a bare None, or an empty dict, would not arrive as it was written."""
        answers = {each.id: self._worker.answers.to(each, self._probes) for each in interrupts}
        first, *more = answers.values()
        by_id = self._worker.caller.answers_by_id or more or first is None or first == {}
        return Command(resume=answers if by_id else first)
