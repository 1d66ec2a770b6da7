"""Patches LangGraph's private names. `patch_targets.py` lists each one."""

from __future__ import annotations

import asyncio
import concurrent.futures
import copy
import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import MethodType
from typing import Any

from langgraph.errors import GraphInterrupt
from langgraph.pregel import _executor, _loop, _runner

from graphchaos.branches import Branch, Fork
from graphchaos.history.events import CacheHit
from graphchaos.worker.base.channel import CHANNEL
from graphchaos.worker.base.context import CURRENT, PROGRESS, TOOL_CALL, Task, branch_of, is_users
from graphchaos.worker.graph import patch_targets
from graphchaos.worker.graph.tasks import WatchedRunnable, require_seen
from graphchaos.worker.order import task_keys
from graphchaos.worker.order.branching import await_turn, note_fan_out
from graphchaos.worker.order.holds import LoopHold, ThreadHold, run_blocking
from graphchaos.worker.order.scheduler import SCHEDULER
from graphchaos.worker.order.writes import WRITES, PendingWrite
from graphchaos.worker.probes.on_import import on_import

_FUTURES = (concurrent.futures.Future, asyncio.Future)
_REPLAYED = {"__pregel_tasks"}  # Channels that may be rebuilt from older checkpoints' writes.
_DECLARED: dict[str, int] = {}  # By task id: where its node was added to its graph.


def install() -> None:
    _count_calls()
    _watch_tasks()
    _order_writes()
    on_import("langgraph.prebuilt", _branch_tool_calls)


def _identify(pregel_task: Any) -> Task:
    parent = CURRENT.get()
    path = pregel_task.path
    is_call = len(path) > 2 and isinstance(path[1], tuple)
    # A `@task` belongs to its caller's graph. Any other task inside a task is in a subgraph.
    graph = "" if parent is None else parent.graph if is_call else f"{parent.name}/"
    step = pregel_task.config["metadata"].get("langgraph_step", 0)
    place = task_keys.place(pregel_task.id, step, pregel_task.name, _index(pregel_task))
    order = (*(parent.order if parent else ()), place)
    name, source = graph + pregel_task.name, _source(pregel_task.proc)
    branch = (*branch_of(parent), _fork(pregel_task))
    task = Task(pregel_task.id, name, graph, order, source, parent, step=step, branch=branch)
    PROGRESS.names[pregel_task.id] = task.name
    return task


def _fork(pregel_task: Any) -> Fork:
    index = _index(pregel_task)
    is_numbered = any(type(part) is int for part in pregel_task.path[1:])
    label = f"{pregel_task.name}[{index}]" if is_numbered else pregel_task.name
    return Fork(label, (_DECLARED.get(pregel_task.id, 0), index))


def _source(proc: Any) -> str | None:
    runnable = getattr(proc, "steps", [proc])[0]
    function: Any = getattr(runnable, "func", None) or getattr(runnable, "afunc", None)
    while isinstance(function, functools.partial):
        function = function.func
    code = getattr(inspect.unwrap(function), "__code__", None)
    return (
        f"{code.co_filename}:{code.co_firstlineno}" if code and is_users(code.co_filename) else None
    )


@contextmanager
def _probed(pregel_task: Any) -> Iterator[Any]:
    if pregel_task.name == "__start__" or not SCHEDULER.active:
        yield pregel_task
        return
    task = _identify(pregel_task)
    token = CURRENT.set(task)
    PROGRESS.running.add(task)
    try:
        yield dataclasses.replace(
            pregel_task,
            proc=WatchedRunnable(pregel_task.proc, pregel_task.writes, pregel_task.name, task),
        )
    finally:
        PROGRESS.running.discard(task)
        CURRENT.reset(token)


def _note_cache_hits(pregel_tasks: Any) -> Any:
    for pregel_task in pregel_tasks:
        CHANNEL.record(CacheHit(node=_identify(pregel_task).name))
    return pregel_tasks


def _watch_tasks() -> None:
    runner: Any = _runner
    commit = runner.PregelRunner.commit
    run, arun = runner.run_with_retry, runner.arun_with_retry
    match = _loop.SyncPregelLoop.match_cached_writes
    amatch = _loop.AsyncPregelLoop.amatch_cached_writes

    def run_with_retry(task: Any, *args: Any, **kwargs: Any) -> Any:
        with _probed(task) as probed:
            if probed is not task:
                run_blocking(await_turn(ThreadHold))
            return run(probed, *args, **kwargs)

    async def arun_with_retry(task: Any, *args: Any, **kwargs: Any) -> Any:
        with _probed(task) as probed:
            # Before LangGraph starts the node's own timeout.
            if probed is not task:
                await await_turn(LoopHold)
            return await arun(probed, *args, **kwargs)

    def commit_seen(self: Any, task: Any, exception: BaseException | None) -> Any:
        if exception is None or isinstance(exception, GraphInterrupt):
            require_seen(task.name, task.id)
        return commit(self, task, exception)

    def match_cached_writes(self: Any) -> Any:
        return _note_cache_hits(match(self))

    async def amatch_cached_writes(self: Any) -> Any:
        return _note_cache_hits(await amatch(self))

    runner.run_with_retry, runner.arun_with_retry = run_with_retry, arun_with_retry
    runner.PregelRunner.commit = commit_seen
    _loop.SyncPregelLoop.match_cached_writes = match_cached_writes  # type: ignore[method-assign]
    _loop.AsyncPregelLoop.amatch_cached_writes = amatch_cached_writes  # type: ignore[method-assign]


def _branch_tool_calls(module: Any) -> None:
    """A `ToolNode` runs its calls side by side, all in one task."""
    patch_targets.require(patch_targets.TOOL_NODE)
    kind = module.ToolNode
    parse, run, arun = kind._parse_input, kind._run_one, kind._arun_one
    parallel: dict[int, tuple[Any, Branch]] = {}  # By the id() of a call, which this keeps alive.

    def parse_input(*args: Any, **kwargs: Any) -> Any:
        parsed, task = parse(*args, **kwargs), CURRENT.get()
        if task and parsed[0][1:]:
            for index, call in enumerate(parsed[0]):
                fork = Fork(f"{call['name']}[{index}]", (0, index))
                parallel[id(call)] = call, (*task.branch, fork)
            note_fan_out(task, (parallel[id(call)][1] for call in parsed[0]))
        return parsed

    @contextmanager
    def as_a_branch(call: Any) -> Iterator[bool]:
        """Gives whether it must wait for its turn."""
        _, branch = parallel.pop(id(call), (None, ()))
        token = TOOL_CALL.set(branch)
        try:
            yield bool(branch and CURRENT.get()) and SCHEDULER.active
        finally:
            TOOL_CALL.reset(token)

    def run_one(node: Any, call: Any, *args: Any, **kwargs: Any) -> Any:
        with as_a_branch(call) as waits:
            if waits:
                run_blocking(await_turn(ThreadHold))
            return run(node, call, *args, **kwargs)

    async def arun_one(node: Any, call: Any, *args: Any, **kwargs: Any) -> Any:
        with as_a_branch(call) as waits:
            if waits:
                await await_turn(LoopHold)
            return await arun(node, call, *args, **kwargs)

    kind._parse_input, kind._run_one, kind._arun_one = parse_input, run_one, arun_one


def _index(pregel_task: Any) -> int:
    return next((part for part in pregel_task.path[1:] if type(part) is int), 0)


def _count_calls() -> None:
    kind: Any = _loop.PregelLoop
    init, tick, accept_push = kind.__init__, kind.tick, kind.accept_push

    def init_counted(loop: Any, *args: Any, **kwargs: Any) -> None:
        """Counted here, since a call that finished before a restart runs no task after it."""
        init(loop, *args, **kwargs)
        for name, spec in loop.specs.items():
            if any(base.__name__ == "DeltaChannel" for base in type(spec).__mro__):
                _REPLAYED.add(name)
        loop.graphchaos_nth = task_keys.graph_called(loop.nodes)
        loop.graphchaos_declared = {name: place for place, name in enumerate(loop.nodes)}

    def tick_counted(loop: Any, *args: Any, **kwargs: Any) -> Any:
        more = tick(loop, *args, **kwargs)
        for task in loop.tasks.values() if more else ():
            _DECLARED[task.id] = loop.graphchaos_declared.get(task.name, 0)
            if nth := loop.graphchaos_nth.get(task.name):
                task_keys.in_a_repeated_call(task.id, nth, _index(task))
        return more

    def accept_counted(loop: Any, caller: Any, number: int, *args: Any, **kwargs: Any) -> Any:
        task = accept_push(loop, caller, number, *args, **kwargs)
        task_keys.task_called(caller.id, number, task and task.id)
        return task

    kind.__init__, kind.tick, kind.accept_push = init_counted, tick_counted, accept_counted


def _with_its_own_deltas(function: Any) -> Any:
    """In some versions, a save waits for every `DeltaChannel` write made by the time that it runs.

    We run it later than it was submitted, so it would wait for writes that are queued behind it.
    It gets those that it would have found had it started at once.
    """
    loop = getattr(function, "__self__", None)
    if not SCHEDULER.active or getattr(loop, "_delta_write_futs", None) is None:
        return function
    if "_delta_write_futs" not in function.__code__.co_names:
        return function
    as_it_is_now = copy.copy(loop)
    loop._delta_write_futs = []  # type: ignore[union-attr]
    return MethodType(function.__func__, as_it_is_now)


def _is_put_writes(args: tuple[Any, ...]) -> bool:
    """`(config, writes, task_id)`. The function may be any wrapper around the saver's."""
    is_config = len(args) > 2 and isinstance(args[0], dict) and "configurable" in args[0]
    return is_config and isinstance(args[2], str)


def _recognise(function: Any, args: tuple[Any, ...]) -> PendingWrite | None:
    """Goes by the shape of the arguments, since their order differs between versions."""
    owner = getattr(function, "__self__", None)
    if not SCHEDULER.active:
        return None
    if _is_put_writes(args):
        node = PROGRESS.names.get(args[2])
        is_replayed = any(channel in _REPLAYED for channel, *_ in args[1])
        follows = None if is_replayed else _checkpoint_id(args)
        return PendingWrite(node and f"writes:{node}", False, [], follows)
    if not getattr(function, "__name__", "").endswith("after_previous"):
        return None
    step = next(arg["step"] for arg in args if isinstance(arg, dict) and "step" in arg)
    nested = [item for arg in args if isinstance(arg, list) for item in arg]
    earlier = [*args, *nested, *(getattr(owner, "_delta_write_futs", None) or ())]
    outer = CURRENT.get()
    name = f"checkpoint:{outer.name}:{step}" if outer else f"checkpoint:{step}"
    after = [item for item in earlier if isinstance(item, _FUTURES)]
    return PendingWrite(name, True, after, _checkpoint_id(args))


def _checkpoint_id(args: tuple[Any, ...]) -> str | None:
    configs = (
        arg["configurable"] for arg in args if isinstance(arg, dict) and "configurable" in arg
    )
    return next((config.get("checkpoint_id") for config in configs), None)


def _order_writes() -> None:
    def intercept(executor_kind: Any, submit: Callable[[Any, PendingWrite, Any], Any]) -> None:
        real = executor_kind.submit

        def submit_in_order(executor: Any, function: Any, *args: Any, **kwargs: Any) -> Any:
            function = _with_its_own_deltas(function)
            write = _recognise(function, args)
            if write is None:
                return real(executor, function, *args, **kwargs)
            future = submit(executor, write, lambda: function(*args, **kwargs))
            # As `submit` does: the executor waits for it on exit, and raises its error.
            executor.tasks[future] = (False, True)
            future.add_done_callback(executor.done)
            return future

        executor_kind.submit = submit_in_order

    intercept(
        _executor.BackgroundExecutor, lambda _, write, put: WRITES.submit_blocking(write, put)
    )
    intercept(
        _executor.AsyncBackgroundExecutor,
        lambda executor, write, put: WRITES.submit_async(write, put, executor.loop),
    )
    SCHEDULER.writes = WRITES
