"""Holding a thread or a coroutine until another thread lets it go."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, Protocol, TypeVar

from graphchaos.worker.order.parking import Wait

T = TypeVar("T")


class Hold(Protocol):
    def release(self) -> None: ...

    async def wait(self) -> None: ...


class ThreadHold:
    """Blocks without suspending, so one coroutine can serve sync code too: see `run_blocking`."""

    def __init__(self, block: Callable[[Wait], bool], timeout: float | None = None) -> None:
        self._block, self._wait = block, Wait(timeout)

    def release(self) -> None:
        self._wait.release()

    async def wait(self) -> None:
        self._block(self._wait)


class LoopHold:
    def __init__(self, timeout: float | None = None) -> None:
        self._loop = asyncio.get_running_loop()
        self._future = self._loop.create_future()
        self._timer = None if timeout is None else self._loop.call_later(timeout, self._finish)

    def release(self) -> None:
        with suppress(RuntimeError):  # Its task was cancelled, and the loop has closed.
            self._loop.call_soon_threadsafe(self._finish)

    def _finish(self) -> None:
        if not self._future.done():
            self._future.set_result(None)

    async def wait(self) -> None:
        try:
            await self._future
        finally:
            if self._timer:
                self._timer.cancel()


class HoldKind(Protocol):
    """It is `LoopHold` for async code, and the scheduler's `thread_hold` for sync code."""

    def __call__(self, timeout: float | None = None) -> Hold: ...


def run_blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine that never suspends. There is no event loop for sync code to trip on."""
    try:
        coroutine.send(None)
    except StopIteration as finished:
        return finished.value  # type: ignore[no-any-return]
    raise RuntimeError("a blocking coroutine suspended")
