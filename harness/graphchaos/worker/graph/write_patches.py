"""Patches LangGraph so that its background checkpoint writes go through our queue."""

from __future__ import annotations

import asyncio
import concurrent.futures
import copy
from collections.abc import Callable
from types import MethodType
from typing import Any

from graphchaos.formats.points import Point
from graphchaos.worker.base import patches
from graphchaos.worker.base.context import CURRENT
from graphchaos.worker.order.writes import PendingWrite
from graphchaos.worker.state import WorkerState

_FUTURES = (concurrent.futures.Future, asyncio.Future)
_EXECUTOR = "langgraph.pregel._executor"


class WriteInterceptor:
    def __init__(self, worker: WorkerState) -> None:
        self._worker, writes = worker, worker.writes
        # These channels may be rebuilt from the writes of older checkpoints.
        self._replayed = {"__pregel_tasks"}
        self._note_delta_channels()
        self._intercept(
            "BackgroundExecutor", lambda _, write, put: writes.submit_blocking(write, put)
        )
        self._intercept(
            "AsyncBackgroundExecutor",
            lambda executor, write, put: writes.submit_async(write, put, executor.loop),
        )

    def _note_delta_channels(self) -> None:
        def init_noted(loop: Any, *args: Any, **kwargs: Any) -> None:
            init(loop, *args, **kwargs)
            for name, spec in loop.specs.items():
                if any(base.__name__ == "DeltaChannel" for base in type(spec).__mro__):
                    self._replayed.add(name)

        init = patches.patch("langgraph.pregel._loop:PregelLoop.__init__", init_noted)

    def _intercept(self, kind: str, submit: Callable[[Any, PendingWrite, Any], Any]) -> None:
        def submit_in_order(executor: Any, function: Any, *args: Any, **kwargs: Any) -> Any:
            function = self._with_its_own_deltas(function)
            write = self._recognise(function, args)
            if write is None:
                return real(executor, function, *args, **kwargs)
            future = submit(executor, write, lambda: function(*args, **kwargs))
            # As `submit` does: the executor waits for it on exit, and raises its error.
            executor.tasks[future] = (False, True)
            future.add_done_callback(executor.done)
            return future

        real = patches.patch(f"{_EXECUTOR}:{kind}.submit", submit_in_order)

    def _with_its_own_deltas(self, function: Any) -> Any:
        """In some versions, a save waits for every `DeltaChannel` write made before it runs.

        We run it later than it was submitted, so it would wait for writes queued behind it.
        It gets those that it would have found had it started at once.
        """
        loop = getattr(function, "__self__", None)
        if not self._worker.scheduler.active or getattr(loop, "_delta_write_futs", None) is None:
            return function
        if "_delta_write_futs" not in function.__code__.co_names:
            return function
        as_it_is_now = copy.copy(loop)
        loop._delta_write_futs = []  # type: ignore[union-attr]
        return MethodType(function.__func__, as_it_is_now)

    def _recognise(self, function: Any, args: tuple[Any, ...]) -> PendingWrite | None:
        """Goes by the shape of the arguments, since their order differs between versions."""
        owner = getattr(function, "__self__", None)
        if not self._worker.scheduler.active:
            return None
        if _is_put_writes(args):
            task = self._worker.progress.tasks.get(args[2])
            is_replayed = any(channel in self._replayed for channel, *_ in args[1])
            follows = None if is_replayed else _checkpoint_id(args)
            before = Point("writes", task.name, "before") if task else None
            return PendingWrite(before, False, [], follows, task.key if task else None)
        if not getattr(function, "__name__", "").endswith("after_previous"):
            return None
        step = next(arg["step"] for arg in args if isinstance(arg, dict) and "step" in arg)
        nested = [item for arg in args if isinstance(arg, list) for item in arg]
        earlier = [*args, *nested, *(getattr(owner, "_delta_write_futs", None) or ())]
        outer = CURRENT.get()
        subject = f"{outer.name}:{step}" if outer and not outer.is_entry else str(step)
        before = Point("checkpoint", subject, "before")
        after = [item for item in earlier if isinstance(item, _FUTURES)]
        return PendingWrite(before, True, after, _checkpoint_id(args))


def _is_put_writes(args: tuple[Any, ...]) -> bool:
    """`(config, writes, task_id)`. The function may be any wrapper around the saver's."""
    is_config = len(args) > 2 and isinstance(args[0], dict) and "configurable" in args[0]
    return is_config and isinstance(args[2], str)


def _checkpoint_id(args: tuple[Any, ...]) -> str | None:
    configs = (
        arg["configurable"] for arg in args if isinstance(arg, dict) and "configurable" in arg
    )
    return next((config.get("checkpoint_id") for config in configs), None)
