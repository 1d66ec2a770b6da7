"""On whose behalf a thread acts. A pool's thread, or aiosqlite's, does not know by itself."""

from __future__ import annotations

import concurrent.futures.thread
import dataclasses
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from graphchaos.worker.base import patches, stacks
from graphchaos.worker.base.context import CURRENT, Task, is_users
from graphchaos.worker.order.calls import PERFORMING, Performance
from graphchaos.worker.order.holds import run_blocking
from graphchaos.worker.state import WorkerState

_WRITES = "graphchaos.worker.order.writes"
_SAVERS = ("langgraph.checkpoint.", "langgraph.store.", "langgraph.cache.")
_JOB: Any = concurrent.futures.thread._WorkItem
_SENT_BY: ContextVar[Origin | None] = ContextVar("graphchaos_origin", default=None)


@dataclass(frozen=True)
class Origin:
    task: Task | None
    performing: Performance | None
    calls: tuple[tuple[str, str, int], ...]  # Module, file and line, innermost first, in its task.

    @property
    def line(self) -> str | None:
        return next((f"{file}:{line}" for _, file, line in self.calls if is_users(file)), None)

    @property
    def libraries(self) -> Iterator[str]:
        """The modules that stand between the user's code and the deed."""
        for module, file, _ in self.calls:
            if is_users(file):
                return
            yield module

    @property
    def is_checkpoint_write(self) -> bool:
        return bool(self.calls) and self.calls[-1][0] == _WRITES

    @property
    def is_saving(self) -> bool:
        return self.is_checkpoint_write or any(m.startswith(_SAVERS) for m in self.libraries)


def here() -> Origin:
    sender = _SENT_BY.get()
    calls: list[tuple[str, str, int]] = []
    for frame in stacks.of_thread(sys._getframe(1)):
        module = stacks.module(frame)
        if frame.f_code is _JOB.run.__code__:
            sender = getattr(frame.f_locals["self"], "graphchaos_origin", None)
        elif module == _WRITES:
            return Origin(None, None, (*calls, (module, frame.f_code.co_filename, 0)))
        elif module == "graphchaos.worker.graph.tasks" or module == "asyncio.events":
            break
        elif not module.startswith("graphchaos."):
            calls.append((module, frame.f_code.co_filename, frame.f_lineno))
    if sender is None:
        return Origin(CURRENT.get(), PERFORMING.get(), tuple(calls))
    task, performing = CURRENT.get() or sender.task, PERFORMING.get() or sender.performing
    return Origin(task, performing, (*calls, *sender.calls))


@contextmanager
def _setting(variable: ContextVar[Any], value: Any) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def request(
    worker: WorkerState,
    origin: Origin,
    service: str,
    operation: str,
    arguments: dict[str, Any],
    real: Callable[[], Any],
    failure: Callable[[], Exception],
) -> Any:
    """Makes a write a request. Under a fault it raises `failure()`, as the store itself would."""
    # A finaliser can flush a file at any moment, even within the scheduler.
    if not worker.channel.connected or worker.scheduler.lock._is_owned():  # type: ignore[attr-defined]
        return real()
    tasks = worker.progress.tasks_behind(origin.task)
    task = tasks[0] if len(tasks) == 1 else None
    if task and task is not CURRENT.get():
        task = dataclasses.replace(task, source=origin.line or task.source)
    raised_its_own = False

    async def work() -> Any:
        nonlocal raised_its_own
        raised_its_own = True
        with _setting(PERFORMING, origin.performing):  # It is still a part of the agent's function.
            result = real()
        raised_its_own = False
        return result

    headers = {"line": origin.line or "", "process": str(worker.channel.process)}
    try:
        with _setting(CURRENT, task):
            hold = worker.scheduler.thread_hold
            asking = worker.calls.request(service, operation, arguments, hold, work, headers)
            return run_blocking(asking)
    except ConnectionError:
        if raised_its_own:
            raise
        raise failure() from None


def install() -> None:
    def __init__(job: Any, *args: Any, **kwargs: Any) -> None:
        make_job(job, *args, **kwargs)
        job.graphchaos_origin = here()

    async def _execute(connection: Any, function: Any, *args: Any, **kwargs: Any) -> Any:
        origin = here()

        def run() -> Any:
            with _setting(_SENT_BY, origin):
                return function(*args, **kwargs)

        return await execute(connection, run)

    make_job = patches.patch("concurrent.futures.thread:_WorkItem.__init__", __init__)
    execute = patches.patch("aiosqlite:Connection._execute", _execute)
