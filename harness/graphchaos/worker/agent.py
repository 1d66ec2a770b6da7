"""The life of a worker once LangGraph is loaded: load the agent, then obey the harness."""

from __future__ import annotations

import asyncio
import atexit
import os
import sys
import threading
from collections import deque
from contextlib import AsyncExitStack, suppress
from types import FrameType
from typing import Any

from graphchaos.formats.protocol import (
    AskHeld,
    AskLine,
    AskStack,
    BusyStack,
    CallReply,
    CancelTurn,
    Finish,
    FlushWrites,
    Held,
    Job,
    Jump,
    LetGo,
    LoadFailed,
    Parked,
    Release,
    RestartService,
    RunSecondUser,
    SourceLine,
    StaleTemplate,
    Surveyed,
    WakeSleeper,
    WithholdAnswer,
)
from graphchaos.history.events import ProcessReady
from graphchaos.worker.ahead.steps import Ahead
from graphchaos.worker.base import stacks
from graphchaos.worker.base.patches import MovedTargetError
from graphchaos.worker.entry.deliveries import Deliveries, Entry, open_entry
from graphchaos.worker.graph import first_use, loading, savers, survey
from graphchaos.worker.graph.runs import GraphRuns
from graphchaos.worker.graph.turns import Drained, Turns
from graphchaos.worker.order.holds import Hold, LoopHold, run_blocking
from graphchaos.worker.probes import printing
from graphchaos.worker.probes.host import Host
from graphchaos.worker.probes.unwatched import UnwatchedWrites
from graphchaos.worker.startup import preload
from graphchaos.worker.startup.importing import LoadError, users_traceback
from graphchaos.worker.state import WorkerState


class Agent:
    def __init__(self, worker: WorkerState, ahead: Ahead, job: Job) -> None:
        self._worker, self._ahead, self._job = worker, ahead, job
        self._orders: deque[Any] = deque()
        self._waiting: Hold | None = None
        self._stack = AsyncExitStack()
        self._loaded = False
        self._main_thread = threading.get_ident()
        self._probes = [ahead.installed(order) or Host(worker, order) for order in job.probes]

    def live(self) -> None:
        channel, scheduler = self._worker.channel, self._worker.scheduler
        self._worker.begin(self._job)
        printing.watch(self._worker)
        channel.listen(lambda command: scheduler.obey(self._handle, command), scheduler.watchdog)
        try:
            self._load_and_serve()
        except Drained:
            pass
        except BaseException as error:
            if self._loaded:
                raise
            if not self._report_stale_template():
                self._report_libraries()  # The next guess at what it needs will want them too.
                message = str(error) if isinstance(error, LoadError) else users_traceback(error)[0]
                channel.send(LoadFailed(message, unsupported=isinstance(error, MovedTargetError)))
            return
        _shut_down()

    def _handle(self, command: Any) -> None:
        worker = self._worker
        match command:
            case Jump():
                worker.scheduler.jump(command.offset)
            case WakeSleeper():
                worker.scheduler.wake_sleeper()
            case LetGo():
                worker.scheduler.let_go(command.id)
            case AskHeld():
                worker.channel.send(Held(worker.scheduler.holding_up(command.since)))
            case AskLine():
                line = worker.shared(UnwatchedWrites).line_of(self._frame_of(command.thread))
                worker.channel.send(SourceLine(command.thread, line))
            case AskStack():
                busy = worker.scheduler.busy_threads
                worker.channel.send(BusyStack(stacks.digest_of_only_one(busy)))
            case FlushWrites():
                worker.writes.lazy = False
            case Release():
                worker.points.release(command)
            case CancelTurn():
                worker.caller.cancel()
            case WithholdAnswer():
                worker.caller.withholds_answer = True
            case RunSecondUser():
                for probe in self._probes:
                    probe.on_second_user()
            case Parked():
                worker.connections.park(command.port, command.call, command.read)
            case RestartService():
                for probe in self._probes:
                    if probe.order.service == command.service:
                        probe.on_restart()
            case CallReply():
                worker.calls.deliver(command)
            case _:
                self._queue(command)

    def _queue(self, order: Any) -> None:
        with self._worker.scheduler.lock:
            self._orders.append(order)
            if self._waiting:
                self._waiting.release()

    def _frame_of(self, native_id: int) -> FrameType | None:
        # After a fork, `threading` still has the parent's id for the main thread.
        threads = {each.native_id: each.ident for each in threading.enumerate()}
        ident = self._main_thread if native_id == os.getpid() else threads.get(native_id)
        return sys._current_frames().get(ident or 0)

    def _load_and_serve(self) -> None:
        job = self._job
        self._worker.shared(UnwatchedWrites).aim(job)
        if job.confines and job.confines.supervisor:
            self._worker.unseen_writes.follow(job.confines.write_log)
        for probe in self._probes:
            if probe not in self._ahead.probes:
                probe.install()
        return self._load_entry() if job.entry else self._load_graph()

    def _load_entry(self) -> None:
        job = self._job
        GraphRuns(self._worker, job)
        target = None if job.entry == "script" else self._ahead.target(job.graph)
        for probe in self._probes:
            probe.on_entry(target)
        entry = open_entry(self._worker, self._probes, job, target)
        for probe in self._probes:
            probe.entry = entry
        (asyncio.run if entry.is_async else run_blocking)(self._serve_entry(entry))

    async def _serve_entry(self, entry: Entry) -> None:
        async with entry.running(lambda: self._queue(Finish())):
            ready = ProcessReady(invoke="async" if entry.is_async else "sync")
            self._worker.scheduler.find_leftovers = self._worker.leftovers.find
            await self._obey(Deliveries(self._worker, entry, self._probes), ready)

    def _load_graph(self) -> None:
        job = self._job
        target = self._ahead.target(job.graph)
        if job.invoke == "async":
            return asyncio.run(self._serve_made(lambda: loading.call_factory(target, job)))
        made = loading.call_factory(target, job)
        if loading.needs_loop(made):
            if job.invoke == "sync":
                raise LoadError(f"'invoke: sync', but {job.graph} is an async factory")
            return asyncio.run(self._serve_made(lambda: made))
        graph = run_blocking(loading.unwrap(made, job, self._stack))
        if job.invoke is None and loading.is_async_only(graph):
            return asyncio.run(self._serve(graph, is_async=True))
        return run_blocking(self._serve(graph, is_async=False))

    async def _serve_made(self, make: Any) -> None:
        await self._serve(await loading.unwrap(make(), self._job, self._stack), is_async=True)

    async def _serve(self, graph: Any, *, is_async: bool) -> None:
        async with self._stack:
            own_saver = graph.checkpointer
            await loading.equip(graph, self._job, self._stack, is_async=is_async)
            turns = Turns(
                self._worker,
                graph,
                self._job,
                self._options(graph),
                self._probes,
                is_async=is_async,
            )
            if self._job.survey:
                self._worker.channel.send(survey.shape(graph))
            ready = ProcessReady(
                saver=type(graph.checkpointer).__name__,
                volatile=savers.is_volatile(graph.checkpointer),
                is_ours=graph.checkpointer is not own_saver,
                invoke="async" if is_async else "sync",
                channels=[
                    name for name in graph.channels if not name.startswith(("__", "branch:"))
                ],
                unsaved=loading.unsaved_keys(graph),
            )
            await self._obey(turns, ready)

    async def _obey(self, turns: Turns | Deliveries, ready: ProcessReady) -> None:
        channel, scheduler = self._worker.channel, self._worker.scheduler
        if self._report_stale_template():
            return
        self._loaded = True
        channel.record(ready, flush=True)
        while not isinstance(order := await self._next_order(ready.invoke == "async"), Finish):
            scheduler.find_leftovers = None
            self._worker.leftovers.note_turn()
            await turns.run(order)
            scheduler.find_leftovers = self._worker.leftovers.find
        scheduler.find_leftovers = None
        if self._job.entry == "script":  # Only now has it been imported.
            self._report_stale_template()
        self._report_libraries()

    def _report_libraries(self) -> None:
        if self._job.survey:
            modules = preload.libraries(self._job.package) + first_use.classes_used()
            self._worker.channel.send(Surveyed(modules=modules))

    async def _next_order(self, is_async: bool) -> Any:
        while True:
            with self._worker.scheduler.lock:
                if self._orders:
                    self._waiting = None
                    return self._orders.popleft()
                hold = self._waiting = (
                    LoopHold() if is_async else self._worker.scheduler.thread_hold()
                )
            await hold.wait()

    def _options(self, graph: Any) -> dict[str, Any]:
        job = self._job
        options = {"durability": job.durability, "context": loading.default_context(graph, job)}
        for probe in self._probes:
            probe.config = job.config
            if probe.on_graph:
                probe.on_graph(graph, options)
        return options

    def _report_stale_template(self) -> bool:
        if stale := preload.stale_variable():
            name, readers = stale
            reason = f"reads {name}, which the agent sets"
            reason = reason if readers else f"a library reads {name} as it is imported"
            self._worker.channel.send(StaleTemplate(reason, readers, in_base=not readers))
        return stale is not None


def _shut_down() -> None:
    """What the interpreter does on exit, since an agent may send its last effects from there."""
    for hook in reversed(threading._threading_atexits):  # type: ignore[attr-defined]
        hook()
    for thread in threading.enumerate():
        if not thread.daemon and thread is not threading.current_thread():
            thread.join()
    atexit._run_exitfuncs()
    with suppress(Exception):
        sys.stdout.flush()
