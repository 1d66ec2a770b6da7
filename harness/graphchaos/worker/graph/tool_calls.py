"""Makes each of a `ToolNode`'s parallel calls a branch, which starts in its turn."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from graphchaos.formats.branches import Branch, Fork
from graphchaos.worker.base import patches
from graphchaos.worker.base.context import CURRENT, TOOL_CALL
from graphchaos.worker.order.holds import LoopHold, run_blocking
from graphchaos.worker.state import WorkerState


def install(worker: WorkerState) -> None:
    """A `ToolNode` runs its calls side by side, all in one task."""
    parallel: dict[int, tuple[Any, Branch]] = {}  # By the id() of a call, which this keeps alive.

    def parse_input(*args: Any, **kwargs: Any) -> Any:
        parsed, task = parse(*args, **kwargs), CURRENT.get()
        if task and parsed[0][1:]:
            for index, call in enumerate(parsed[0]):
                fork = Fork(f"{call['name']}[{index}]", (0, index))
                parallel[id(call)] = call, (*task.branch, fork)
            worker.branching.note_fan_out(task, (parallel[id(call)][1] for call in parsed[0]))
        return parsed

    @contextmanager
    def as_a_branch(call: Any) -> Iterator[bool]:
        """Gives whether it must wait for its turn."""
        _, branch = parallel.pop(id(call), (None, ()))
        token = TOOL_CALL.set(branch)
        try:
            yield bool(branch and CURRENT.get()) and worker.scheduler.active
        finally:
            TOOL_CALL.reset(token)

    def run_one(node: Any, call: Any, *args: Any, **kwargs: Any) -> Any:
        with as_a_branch(call) as waits:
            if waits:
                run_blocking(worker.branching.await_turn(worker.scheduler.thread_hold))
            return run(node, call, *args, **kwargs)

    async def arun_one(node: Any, call: Any, *args: Any, **kwargs: Any) -> Any:
        with as_a_branch(call) as waits:
            if waits:
                await worker.branching.await_turn(LoopHold)
            return await arun(node, call, *args, **kwargs)

    parse = patches.patch("langgraph.prebuilt:ToolNode._parse_input", parse_input)
    run = patches.patch("langgraph.prebuilt:ToolNode._run_one", run_one)
    arun = patches.patch("langgraph.prebuilt:ToolNode._arun_one", arun_one)
