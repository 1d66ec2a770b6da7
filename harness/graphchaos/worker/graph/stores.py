"""Watches every call of a long-term store, whoever made the store and however it is reached."""

from __future__ import annotations

import asyncio
import functools
import inspect
import itertools
from collections.abc import Awaitable, Callable, Iterator
from contextvars import ContextVar
from typing import Any

from langgraph.store.base import BaseStore, GetOp, PutOp, SearchOp
from langgraph.store.memory import InMemoryStore

from graphchaos.formats import branches, limits
from graphchaos.history.events import StoreCall
from graphchaos.history.json_data import plain
from graphchaos.worker.base import patches
from graphchaos.worker.base.context import CURRENT, branch_of, call_site
from graphchaos.worker.graph.savers import is_volatile
from graphchaos.worker.order.holds import HoldKind, LoopHold, run_blocking
from graphchaos.worker.probes.host import Host
from graphchaos.worker.state import WorkerState

_METHODS = ("get", "put", "delete", "search", "list_namespaces", "batch")
_WITHIN: ContextVar[bool] = ContextVar("graphchaos_in_store", default=False)


def send_through_gate(host: Host, _: None) -> None:
    host.worker.shared(StoreWatcher).gate = host.order.service


def _kinds(kind: Any) -> Iterator[type]:
    yield kind
    for subclass in kind.__subclasses__():
        yield from _kinds(subclass)


class StoreWatcher:
    def __init__(self, worker: WorkerState) -> None:
        self._worker = worker
        self._recorded = itertools.count(1)
        self.gate: str | None = None  # The service that stands for the store, if a fault needs it.
        for kind in _kinds(BaseStore):
            self._watch(kind)

        def watch_subclass(kind: Any, /, **settings: Any) -> None:
            super(BaseStore, kind).__init_subclass__(**settings)  # type: ignore[misc]
            self._watch(kind)

        patches.patch("langgraph.store.base:BaseStore.__init_subclass__", watch_subclass)

    def _watch(self, kind: type) -> None:
        for method in _METHODS:
            if inspect.isfunction(real := vars(kind).get(method)):
                setattr(kind, method, self._blocking(real, method))
            if inspect.iscoroutinefunction(real := vars(kind).get(f"a{method}")):
                setattr(kind, f"a{method}", self._awaited(real, method))

    def _is_the_agents(self) -> bool:
        """Not what it stores as it is imported, nor the calls by which a store serves another."""
        return self._worker.scheduler.active and self._worker.channel.turn > 0 and not _WITHIN.get()

    def _blocking(self, real: Any, method: str) -> Any:
        @functools.wraps(real)
        def watched(store: Any, *args: Any, **kwargs: Any) -> Any:
            if not self._is_the_agents():
                return real(store, *args, **kwargs)
            args = (list(args[0]), *args[1:]) if method == "batch" and args else args

            async def work() -> Any:
                return real(store, *args, **kwargs)

            # While it blocks an event loop, no other coroutine can come between.
            yields = asyncio._get_running_loop() is None
            calls = self._describe(store, method, args, kwargs)
            return run_blocking(
                self._call(method, calls, work, self._worker.scheduler.thread_hold, yields=yields)
            )

        return watched

    def _awaited(self, real: Any, method: str) -> Any:
        @functools.wraps(real)
        async def watched(store: Any, *args: Any, **kwargs: Any) -> Any:
            # A store that batches does, in a task of its own, the calls that we have seen already.
            if not self._is_the_agents() or asyncio.current_task() is getattr(store, "_task", None):
                return await real(store, *args, **kwargs)
            args = (list(args[0]), *args[1:]) if method == "batch" and args else args
            calls = self._describe(store, method, args, kwargs)
            return await self._call(method, calls, lambda: real(store, *args, **kwargs), LoopHold)

        return watched

    async def _call(
        self,
        method: str,
        calls: list[StoreCall],
        work: Callable[[], Awaitable[Any]],
        hold: HoldKind,
        *,
        yields: bool = True,
    ) -> Any:
        async def perform() -> Any:
            token = _WITHIN.set(True)
            try:
                with self._worker.scheduler.busy(branch_of(CURRENT.get())):
                    result = await work()
            finally:
                _WITHIN.reset(token)
            for call in calls:
                if (count := next(self._recorded)) <= limits.STORE_CALLS:
                    call.is_last = count == limits.STORE_CALLS
                    self._worker.channel.record(call, flush=call.writes)
            return result

        if self.gate:
            asked = [call.arguments for call in calls]
            arguments = asked[0] if len(asked) == 1 else {"calls": asked}
            return await self._worker.calls.request(self.gate, method, arguments, hold, perform)
        if self._worker.scheduler.is_directed and yields and CURRENT.get():
            await self._worker.branching.await_turn(hold, "call")
        return await perform()

    def _describe(
        self, store: Any, method: str, args: tuple[Any, ...], named: Any
    ) -> list[StoreCall]:
        if method == "batch":
            asked = [_operation(op) for op in (args[0] if args else ())]
        else:
            given = dict(zip(("namespace", "key", "value"), args, strict=False)) | named
            asked = [(method, given.get("namespace"), given.get("key"), given.get("value"))]
        task, source = CURRENT.get(), call_site()
        volatile = isinstance(store, InMemoryStore) or is_volatile(store)
        return [
            StoreCall(
                operation="delete" if operation == "put" and value is None else operation,
                arguments=_arguments(namespace, key, value),
                is_request=bool(self.gate),
                in_batch=index > 0,
                volatile=type(store).__name__ if volatile else None,
                node=task.name if task else None,
                branch=branches.name(branch_of(task)),
                source=source,
            )
            for index, (operation, namespace, key, value) in enumerate(asked)
        ]


def _operation(op: Any) -> tuple[str, Any, Any, Any]:
    if isinstance(op, PutOp):
        return "put", op.namespace, op.key, op.value
    if isinstance(op, GetOp):
        return "get", op.namespace, op.key, None
    if isinstance(op, SearchOp):
        return "search", op.namespace_prefix, None, None
    return "list_namespaces", None, None, None


def _arguments(namespace: Any, key: Any, value: Any) -> dict[str, Any]:
    parts = namespace if isinstance(namespace, tuple | list) else ()
    key = "" if key is None else str(key)
    return {"namespace": "/".join(map(str, parts)), "key": key, "value": plain(value)}
