"""Installs the probes of plug-ins, and is what each of them is handed."""

from __future__ import annotations

import importlib
import traceback
from collections.abc import Awaitable, Callable
from typing import Any

from graphchaos.common.user_files import load_for_good
from graphchaos.formats.protocol import Fired, ProbeOrder
from graphchaos.history.events import Doubt, TurnStarted
from graphchaos.history.json_data import describe, plain
from graphchaos.worker.base import clock
from graphchaos.worker.base.context import OURS
from graphchaos.worker.order.holds import LoopHold, run_blocking
from graphchaos.worker.startup.importing import LoadError
from graphchaos.worker.state import WorkerState

# Given the graph, the thread's config, the turn's starting checkpoint, and whether it is async.
# Returns the config to run from, or None.
Reopening = Callable[[Any, dict[str, Any], str | None, bool], Awaitable[Any]]


class Host:
    def __init__(self, worker: WorkerState, order: ProbeOrder) -> None:
        self.worker, self.order = worker, order
        self.on_graph: Callable[[Any, dict[str, Any]], None] | None = None  # May add options.
        self.on_entry: Callable[[Any], None] = lambda entry: None  # None for a script.
        self.on_input: Callable[[Any], Any] = lambda input: input
        self.on_question: Callable[[str, Any], object] = lambda node, payload: None
        self.on_answer: Callable[[str, Any], Any] = lambda node, answer: answer
        self.on_restart: Callable[[], None] = lambda: None  # Of its service, by a fault.
        self.on_error: Callable[[BaseException], None] = lambda error: None  # It left the graph.
        self.on_second_user: Callable[[], None] = lambda: None
        self.config: dict[str, Any] = {}  # The graph's.
        self.entry: Any = None  # What hands an entry its inputs.
        self.reopen: Reopening | None = None
        self.doubles: Callable[[], bool] = lambda: False  # Whether this input comes twice at once.
        self._file: str | None = None  # Where an exception is the probe's mistake.

    def install(self) -> None:
        where, _, name = self.order.install.rpartition(":")
        try:
            load = load_for_good if where.endswith(".py") else importlib.import_module
            names = vars(load(where))
            self._file = None if names["__file__"].startswith(OURS) else names["__file__"]
            names[name](self, self.order.settings)
        except LoadError:
            raise
        except Exception as error:
            self._own_up(error)
            raise

    def _own_up(self, error: BaseException) -> None:
        self.doubt(f"the probe of the {self.order.owner} raised {describe(error)}")

    def check_blame(self, error: BaseException) -> None:
        self.on_error(error)
        if traceback.extract_tb(error.__traceback__)[-1].filename == self._file:
            self._own_up(error)

    def call(self, operation: str, arguments: dict[str, Any]) -> None:
        calls, hold = self.worker.calls, self.worker.scheduler.thread_hold
        run_blocking(calls.request(self.order.service, operation, plain(arguments), hold))

    async def acall(self, operation: str, arguments: dict[str, Any]) -> None:
        await self.worker.calls.request(self.order.service, operation, plain(arguments), LoopHold)

    def fired(self) -> None:
        self._file = None  # What it raises from now on may be the harm that it does.
        self.worker.channel.send(Fired(clock.now(), self.order.fault))

    def begin_again(self, how: str, call: str = "") -> None:
        self.fired()
        self.worker.channel.record(TurnStarted(how=how, call=call))

    def doubt(self, message: str) -> None:
        self.worker.channel.record(Doubt(reason="probe", message=message), flush=True)
