"""The two entries that are simply called: a function, and a script."""

from __future__ import annotations

import inspect
import io
import os
import shlex
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from graphchaos.history.events import Doubt, TurnEnded
from graphchaos.history.json_data import plain
from graphchaos.worker.base import patches
from graphchaos.worker.base.context import call_site
from graphchaos.worker.entry.handler import Handler, name_and_source
from graphchaos.worker.order.holds import HoldKind, LoopHold
from graphchaos.worker.probes.failure import failure_of
from graphchaos.worker.probes.host import Host
from graphchaos.worker.startup.importing import run_as_main
from graphchaos.worker.state import WorkerState

_MOST_READS_PAST_THE_END = 2  # A loop that catches every error would ask for ever.


class _Called:
    is_async = False

    def __init__(
        self, worker: WorkerState, probes: list[Host], name: str, source: str | None
    ) -> None:
        self._worker, self._probes, self._name, self._source = worker, probes, name, source
        worker.caller.disconnect = lambda: None  # Its caller cannot leave.

    @asynccontextmanager
    async def running(self, shut_down: Callable[[], None]) -> AsyncIterator[None]:
        yield

    async def _handle(self, work: Callable[[], Awaitable[Any]]) -> TurnEnded:
        hold: HoldKind = LoopHold if self.is_async else self._worker.scheduler.thread_hold
        handler = Handler(self._worker, hold, self._name, self._source)
        with handler.running():
            await handler.start()
            try:
                result = await work()
            except BaseException as error:
                await handler.end(error)
                ended = failure_of(self._worker, self._probes, error)
                ended.node = ended.node or self._name
                return ended
            await handler.end()
        return TurnEnded(state=plain(result))


class FunctionEntry(_Called):
    def __init__(self, worker: WorkerState, probes: list[Host], function: Any) -> None:
        super().__init__(worker, probes, *name_and_source(function))
        self._function = function
        kinds = (inspect.iscoroutinefunction, inspect.isasyncgenfunction)
        self.is_async = any(is_one(inspect.unwrap(function)) for is_one in kinds)

    def describe(self, arguments: dict[str, Any]) -> str:
        return f"the call of {self._name}"

    async def deliver(self, arguments: dict[str, Any], copies: int) -> TurnEnded:
        async def call() -> Any:
            result = self._function(**arguments)
            if inspect.isawaitable(result):
                result = await result
            if inspect.isasyncgen(result):
                return [item async for item in result]
            return list(result) if inspect.isgenerator(result) else result

        return await self._handle(call)


class ScriptEntry(_Called):
    def __init__(self, worker: WorkerState, probes: list[Host], file: str) -> None:
        super().__init__(worker, probes, os.path.basename(file), None)
        self._file = Path(file)

    def describe(self, run: dict[str, Any]) -> str:
        return f"the command {shlex.join([self._name, *run['args']])}"

    async def deliver(self, run: dict[str, Any], copies: int) -> TurnEnded:
        keyboard = _Keyboard(run["stdin"] or "")
        patches.patch("sys:stdin", io.TextIOWrapper(io.BufferedReader(keyboard), "utf-8"))
        sys.argv[:] = [str(self._file), *run["args"]]

        async def call() -> None:
            try:
                run_as_main(self._file)
            except SystemExit as exited:
                if exited.code not in (0, None):
                    raise
            except EOFError:  # The person has nothing more to say.
                keyboard.ran_out_at = keyboard.ran_out_at or self._name

        ended = await self._handle(call)
        if keyboard.ran_out_at and run["stdin"] is None:
            message = (
                f"the script waits for a terminal at {keyboard.ran_out_at}. Say what a person "
                'would type, in its scenario or in chaos.yaml: input: {stdin: "A-17\\nyes\\n"}'
            )
            self._worker.channel.record(Doubt(reason="terminal", message=message))
        return ended


class _Keyboard(io.RawIOBase):
    def __init__(self, typed: str) -> None:
        self._typed = io.BytesIO(typed.encode())
        self._reads_past_the_end = 0
        self.ran_out_at: str | None = None

    def readable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 0

    def readinto(self, buffer: Any) -> int:
        if count := self._typed.readinto(buffer):
            return count
        self.ran_out_at = self.ran_out_at or call_site()
        self._reads_past_the_end += 1
        if self._reads_past_the_end > _MOST_READS_PAST_THE_END:
            raise SystemExit
        return 0
