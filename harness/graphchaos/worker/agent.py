"""The life of a worker once LangGraph is loaded: load the agent, then obey the harness."""

from __future__ import annotations

import asyncio
import atexit
import functools
import os
import sys
import threading
from collections import deque
from contextlib import AsyncExitStack, suppress
from types import FrameType
from typing import Any

from graphchaos.history.events import ProcessReady
from graphchaos.protocol import (
    AskHeld,
    AskLine,
    CallReply,
    CancelTurn,
    Finish,
    FlushWrites,
    Held,
    Job,
    Jump,
    LetGo,
    Line,
    LoadFailed,
    Parked,
    Release,
    RestartService,
    StaleTemplate,
    Surveyed,
    WakeSleeper,
    WithholdAnswer,
)
from graphchaos.worker.ahead.steps import AHEAD, package_of
from graphchaos.worker.base.channel import CHANNEL
from graphchaos.worker.base.unseen_writes import UNSEEN_WRITES
from graphchaos.worker.graph import (
    first_use,
    internals,
    loading,
    patch_targets,
    savers,
    stores,
    survey,
)
from graphchaos.worker.graph.answers import ANSWERS, watch_interrupts
from graphchaos.worker.graph.caller import CALLER
from graphchaos.worker.graph.turns import Drained, Turns
from graphchaos.worker.order import writes
from graphchaos.worker.order.arrivals import POINTS
from graphchaos.worker.order.connections import CONNECTIONS
from graphchaos.worker.order.holds import Hold, LoopHold, ThreadHold, run_blocking
from graphchaos.worker.order.leftovers import LEFTOVERS
from graphchaos.worker.order.scheduler import SCHEDULER
from graphchaos.worker.probes import channel_calls, outlets
from graphchaos.worker.probes.breakers import BREAKERS
from graphchaos.worker.probes.error_log import ERROR_LOG
from graphchaos.worker.probes.host import Host
from graphchaos.worker.startup import preload
from graphchaos.worker.startup.importing import LoadError, users_traceback


@functools.cache
def install() -> None:
    """These hook LangGraph's private parts, and raise if those are not where we expect."""
    patch_targets.require(patch_targets.CORE)
    internals.install()
    survey.watch_tools()
    stores.install()
    watch_interrupts()


class Agent:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._orders: deque[Any] = deque()
        self._waiting: Hold | None = None
        self._stack = AsyncExitStack()
        self._loaded = False
        self._main_thread = threading.get_ident()
        self._probes = [AHEAD.installed(order) or Host(order) for order in job.probes]

    def live(self) -> None:
        job = self._job
        POINTS.watched, BREAKERS.paths = job.watched, job.breakers
        ERROR_LOG.path = job.errors
        LEFTOVERS.package = package_of(job)
        writes.WRITES.lazy = job.lazy_writes
        ANSWERS.take_from(job)
        SCHEDULER.is_directed = job.directed
        SCHEDULER.start()
        CHANNEL.listen(lambda command: SCHEDULER.obey(self._handle, command), SCHEDULER.watchdog)
        try:
            self._load_and_serve()
        except Drained:
            pass
        except BaseException as error:
            if self._loaded:
                raise
            if not self._report_stale_template():
                message = str(error) if isinstance(error, LoadError) else users_traceback(error)[0]
                CHANNEL.send(LoadFailed(message))
            return
        _shut_down()

    def _handle(self, command: Any) -> None:
        match command:
            case Jump():
                SCHEDULER.jump(command.offset)
            case WakeSleeper():
                SCHEDULER.wake_sleeper()
            case LetGo():
                SCHEDULER.let_go(command.id)
            case AskHeld():
                CHANNEL.send(Held(SCHEDULER.holding_up(command.since)))
            case AskLine():
                CHANNEL.send(Line(command.thread, outlets.line_of(self._frame_of(command.thread))))
            case FlushWrites():
                writes.WRITES.lazy = False
            case Release():
                POINTS.release(command)
            case CancelTurn():
                CALLER.cancel()
            case WithholdAnswer():
                CALLER.withholds_answer = True
            case Parked():
                CONNECTIONS.park(command.port, command.call, command.read)
            case RestartService():
                for probe in self._probes:
                    if probe.order.service == command.service:
                        probe.on_restart()
            case CallReply():
                channel_calls.deliver(command)
            case _:
                self._orders.append(command)
                if self._waiting:
                    self._waiting.release()

    def _frame_of(self, native_id: int) -> FrameType | None:
        # After a fork, `threading` still has the parent's id for the main thread.
        threads = {each.native_id: each.ident for each in threading.enumerate()}
        ident = self._main_thread if native_id == os.getpid() else threads.get(native_id)
        return sys._current_frames().get(ident or 0)

    def _load_and_serve(self) -> None:
        job = self._job
        outlets.install(job)
        if job.confines and job.confines.supervisor:
            UNSEEN_WRITES.follow(job.confines.write_log)
        for probe in self._probes:
            if probe not in AHEAD.probes:
                probe.install()
        target = AHEAD.target(job.graph)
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
            await loading.equip(graph, self._job, self._stack, is_async=is_async)
            turns = Turns(graph, self._job, self._options(graph), self._probes, is_async=is_async)
            if self._report_stale_template():
                return
            if self._job.survey:
                CHANNEL.send(survey.shape(graph))
            self._loaded = True
            ready = ProcessReady(
                saver=type(graph.checkpointer).__name__,
                volatile=savers.is_volatile(graph.checkpointer),
                invoke="async" if is_async else "sync",
                channels=[
                    name for name in graph.channels if not name.startswith(("__", "branch:"))
                ],
                unsaved=loading.unsaved_keys(graph),
            )
            CHANNEL.record(ready, flush=True)
            while not isinstance(order := await self._next_order(is_async), Finish):
                SCHEDULER.find_leftovers = None
                await turns.run(order)
                SCHEDULER.find_leftovers = LEFTOVERS.find
            SCHEDULER.find_leftovers = None
            if self._job.survey:
                modules = preload.libraries(package_of(self._job))
                CHANNEL.send(Surveyed(modules=modules + first_use.classes_used()))

    async def _next_order(self, is_async: bool) -> Any:
        while True:
            with SCHEDULER.lock:
                if self._orders:
                    self._waiting = None
                    return self._orders.popleft()
                hold = self._waiting = LoopHold() if is_async else ThreadHold()
            await hold.wait()

    def _options(self, graph: Any) -> dict[str, Any]:
        job = self._job
        options = {"durability": job.durability, "context": loading.default_context(graph, job)}
        for probe in self._probes:
            if probe.on_graph:
                probe.on_graph(graph, options)
        return options

    def _report_stale_template(self) -> bool:
        if stale := preload.stale_variable():
            name, readers = stale
            reason = f"reads {name}, which the agent sets"
            reason = reason if readers else f"a library reads {name} as it is imported"
            CHANNEL.send(StaleTemplate(reason, readers, in_base=not readers))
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
