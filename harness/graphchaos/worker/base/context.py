"""Which task is running, and where in the user's code."""

from __future__ import annotations

import functools
import os
import sys
import sysconfig
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import FrameType

from graphchaos.formats.branches import Branch


@dataclass(eq=False)
class Task:
    id: str  # LangGraph's.
    name: str  # As in a point: `outer/inner`.
    graph: str  # The name's prefix: empty in the root graph, else `outer/`.
    order: tuple[str, ...]  # Its step and path, after those of the tasks that it runs inside.
    source: str | None
    parent: Task | None
    attempts: int = 0
    step: int = 0
    branch: Branch = ()
    has_siblings: bool = False  # The history says so already.
    program_line: str | None = None  # Where it last started a program.
    slept_s: float | None = None  # What it last asked to sleep for, since its last request.
    questions: int = 0  # How often this attempt has called `interrupt`.

    @property
    def is_entry(self) -> bool:
        """It stands for an entry's own code. A graph that it runs is no subgraph."""
        return not self.branch

    @property
    def key(self) -> str:
        return "/".join(self.order)

    def lineage(self) -> set[Task]:
        return {self} | (self.parent.lineage() if self.parent else set())


@dataclass
class Progress:
    running: set[Task] = field(default_factory=set)
    tasks: dict[str, Task] = field(default_factory=dict)  # By LangGraph's task id.
    started: set[str] = field(default_factory=set)  # The ids and bare names of tasks that have.
    attempts: int = 0  # How often any task has started.
    scheduled_writes: int = 0  # Since this invocation began.
    touches: int = 0  # What a restart may meet and no event shows, such as a lock file.
    # By the id() of an error: the error, and the innermost node that raised it in this turn.
    raisers: dict[int, tuple[BaseException, str]] = field(default_factory=dict)

    def tasks_behind(self, task: Task | None) -> list[Task]:
        """A thread that the agent started by hand may work for any task that is running."""
        running = self.running.copy()
        return [task] if task else list(running - {each.parent for each in running})


@dataclass(eq=False)
class Sender:
    """Who asked for a request that a library sends from a task or a thread of its own."""

    task: Task | None
    source: str | None
    call: int | None = None  # The request's number, once it has left.


SENDER: ContextVar[Sender | None] = ContextVar("graphchaos_sender", default=None)
CURRENT: ContextVar[Task | None] = ContextVar("graphchaos_task", default=None)
TOOL_CALL: ContextVar[Branch] = ContextVar("graphchaos_tool_call", default=())
OURS = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep
_NOT_THE_USERS = (OURS, sysconfig.get_path("stdlib") + os.sep, "<")


def is_installed(file: str) -> bool:
    return "site-packages" in file or "dist-packages" in file


@functools.cache
def is_users(file: str) -> bool:
    is_compiled = file.endswith((".pyx", ".pxi"))  # Cython's frames have no full path.
    return not (is_compiled or is_installed(file) or file.startswith(_NOT_THE_USERS))


def branch_of(task: Task | None) -> Branch:
    """The task's own, unless this is one of its parallel tool calls."""
    if task is None:
        return ()
    return call if (call := TOOL_CALL.get())[:-1] == task.branch else task.branch


def current_sender() -> Sender:
    return SENDER.get() or Sender(CURRENT.get(), call_site())


def call_site() -> str | None:
    """The line that the running task has got to, rather than one in a helper that all share."""
    task = CURRENT.get()
    innermost = None
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        code = frame.f_code
        if is_users(code.co_filename):
            if task and task.source == f"{code.co_filename}:{code.co_firstlineno}":
                return f"{code.co_filename}:{frame.f_lineno}"
            innermost = innermost or f"{code.co_filename}:{frame.f_lineno}"
        frame = frame.f_back
    return innermost or (task.source if task else None)


def innermost_line(frame: FrameType | None = None) -> str | None:
    """The user's line that is nearest to this call, or to that frame."""
    frame = frame or sys._getframe(1)
    while frame is not None and not is_users(frame.f_code.co_filename):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else None
