"""Watches an import in a template for whatever a fork could not stand in for.

The first such act ends the template, before it is done.
"""

from __future__ import annotations

import functools
import gc
import math
import os
import signal
import stat
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import FrameType
from typing import Any, NoReturn

from graphchaos.formats.confines import DEVICES, INQUIRERS, is_bytecode, is_within
from graphchaos.formats.protocol import TemplateOrder
from graphchaos.worker.ahead.kept import Holdings
from graphchaos.worker.base import clock, patches, stacks
from graphchaos.worker.base.context import is_installed
from graphchaos.worker.confinement import file_calls
from graphchaos.worker.confinement.reporter import Reporter
from graphchaos.worker.order.parking import Wait
from graphchaos.worker.probes.unwatched import UnwatchedWrites
from graphchaos.worker.probes.watched import Parts
from graphchaos.worker.startup import preload
from graphchaos.worker.state import WorkerState

_CHANGES = ("remove", "rmdir", "rename", "link", "symlink", "truncate", "chmod", "chown", "utime")
_PROGRAMS = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn", "os.fork")
# These list the variables, and use none of ours.
_LISTERS = (*INQUIRERS, "urllib.request", "wsgiref.handlers")
_NO_DATA = ("/proc/", "/sys/", "/dev/", os.path.dirname(os.__file__) + os.sep)
_SURVIVES_A_FORK = ("jemalloc",)  # The names of native threads.
_SHORT_WAIT_S = 0.2

Mark = tuple[Any, ...] | None


def mark(path: str, *, listed: bool) -> Mark:
    """Differs once reading the path, or listing it, would give something else."""
    try:
        status = os.stat(path)
        if not stat.S_ISDIR(status.st_mode):
            return status.st_size, status.st_mtime_ns
        return tuple(sorted(set(os.listdir(path)) - {"__pycache__"})) if listed else ()
    except (OSError, ValueError):
        return None


class _Refuser(Reporter):
    def __init__(self, refuse: Callable[[str], NoReturn]) -> None:
        super().__init__()
        self._refuse = refuse

    def refused(self, address: str) -> None:
        self._refuse("makes a request")

    def doubt(self, message: str) -> None:
        self._refuse("does what confinement refuses")

    def connect(self, *_: Any) -> None:
        self._refuse("makes a connection")


class Watch:
    def __init__(
        self,
        worker: WorkerState,
        order: TemplateOrder,
        give_up: Callable[[str, list[str]], NoReturn],
    ) -> None:
        """`give_up` gets the act, and the packages that were being imported."""
        self.marks: dict[tuple[str, bool], Mark] = {}  # By path, and whether it was listed.
        self.appended: set[str] = set()
        self.asked_its_id = False
        self.package: list[str] = []  # The library that is being preloaded, if one is.
        self._worker = worker
        self._order, self._job, self._give_up = order, order.job, give_up
        self._root = os.path.realpath(self._job.root)
        self._own_folder = os.path.realpath(self._job.scratch)
        self._on = self._over = False
        self._looking: set[int] = set()  # The threads that are in our own code.
        self._variables = dict(os.environ)
        self._listed: dict[str, set[str]] = {}  # By library, the trial's own variables that it saw.
        self._at_start = _descriptors(), _shared_memory(), _native_threads()
        self._folder = os.getcwd()

    def refuse(self, act: str) -> NoReturn:
        self._on = False
        frames = stacks.of_thread(sys._getframe())
        lines = [f for f in frames if self.is_agents(f)]
        at = f" at {self._shown(lines[0].f_code.co_filename)}:{lines[0].f_lineno}" if lines else ""
        self._give_up(act + at, _importers(frames) + self.package)

    def is_agents(self, frame: FrameType) -> bool:
        return stacks.is_agents(frame, self._job.package)

    def _shown(self, path: str) -> str:
        return os.path.relpath(path, self._root) if is_within(path, self._root) else path

    def _is_a_librarys_own_import(self) -> bool:
        """Or is it the agent's import, or a call that this makes?"""
        for frame in stacks.of_thread(sys._getframe()):
            if self.is_agents(frame):
                return False
            if frame.f_code.co_name == "<module>" and is_installed(frame.f_code.co_filename):
                return True
        return self._order.step == "libraries"

    @contextmanager
    def watching(self) -> Iterator[None]:
        worker = self._worker
        worker.seal.configure({}, _Refuser(self.refuse))
        with ExitStack() as stack:
            ahead = self._order.step == "libraries"
            stack.enter_context(preload.watching_imports(self._on_variable, of_libraries=ahead))
            for owner, name, value in (
                (worker.shared(UnwatchedWrites), "overhear", self._on_event),
                (worker.channel, "on_unsent", self._on_message),
                (worker.scheduler, "block", self._hearing(self._on_wait, worker.scheduler.block)),
            ):
                stack.enter_context(_replaced(owner, name, value))
            for name in ("os:stat", "os:lstat", "os:access"):
                self._before(stack, name, self._on_look)
            self._before(stack, "os:getpid", self._on_getpid)
            self._before(stack, "os:register_at_fork", self._on_fork_hook)
            self._watch_seeds(stack, "random", "setstate")
            worker.when_imported(
                "numpy.random", lambda: self._watch_seeds(stack, "numpy.random", "set_state")
            )
            self._on = True
            try:
                yield
            finally:
                self._on, self._over = False, True

    def _before(self, stack: ExitStack, name: str, hear: Callable[..., None]) -> None:
        stack.enter_context(patches.wrapped(name, functools.partial(self._hearing, hear)))

    def _hearing(self, hear: Callable[..., None], real: Callable[..., Any]) -> Callable[..., Any]:
        """Whoever takes the function meanwhile keeps a harmless stand-in."""

        def call(*args: Any, **kwargs: Any) -> Any:
            if self._on:
                self._quietly(hear, *args, **kwargs)
            return real(*args, **kwargs)

        return call

    def _quietly(self, hear: Callable[..., None], /, *args: Any, **kwargs: Any) -> None:
        if (thread := threading.get_ident()) not in self._looking:
            self._looking.add(thread)
            try:
                hear(*args, **kwargs)
            finally:
                self._looking.discard(thread)

    def _watch_seeds(self, stack: ExitStack, module: str, set_state: str) -> None:
        def hear(*args: Any, **kwargs: Any) -> None:
            is_given = any(value is not None for value in (*args[:1], *kwargs.values()))
            (preload.seeded.add if is_given else preload.seeded.discard)(module)

        for name in () if self._over else ("seed", set_state):
            self._before(stack, f"{module}:{name}", hear)

    def _on_message(self) -> None:
        self.refuse("calls a service or runs a graph")

    def _on_wait(self, wait: Wait) -> None:
        if not (clock.fast and _SHORT_WAIT_S < wait.deadline - clock.now() < math.inf):
            return
        # Most such deadlines are only a limit on work that another thread soon finishes.
        give_up_at = clock.now() + _SHORT_WAIT_S
        while not wait.over(clock.now()):
            if clock.now() > give_up_at:
                self.refuse("waits on the fast clock")
            Wait(0.002).block()

    def _on_getpid(self) -> None:
        self.asked_its_id |= self._caller_is_agents()

    def _on_fork_hook(self, **_: Any) -> None:
        if self._caller_is_agents():
            self.refuse("registers a hook for forks")

    def _caller_is_agents(self) -> bool:
        frames = stacks.of_thread(sys._getframe())
        return any(map(self.is_agents, [f for f in frames if not stacks.is_plumbing(f)][:1]))

    def _on_variable(self, name: str, is_listing: bool, frame: FrameType) -> None:
        order = self._order
        if not self._on or (is_listing and _is_inside(_LISTERS)):
            return
        if name in order.per_trial and not (is_listing and name in order.stood_in):
            importers = _importers(stacks.of_thread(frame))
            if not (is_listing and importers and self._is_a_librarys_own_import()):
                self.refuse(f"reads this trial's own {name}")
            # Most only look for their own prefix, so what matters is whether it keeps the value.
            self._listed.setdefault(importers[0], set()).add(name)
        if name in order.stood_in:
            if not is_listing and self._caller_is_agents():
                self.refuse(f"reads this trial's own {name}")
        elif order.step == "libraries" and not is_listing and name not in preload.variables_read:
            readers = _importers(stacks.of_thread(frame))
            preload.variables_read[name] = self._variables.get(name), readers or self.package

    def _on_event(self, event: str, args: tuple[Any, ...]) -> None:
        if self._on and event.startswith(("open", "os.", "sqlite3.connect", "subprocess.")):
            self._quietly(self._on_act, event, args)

    def _on_act(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR):
            self._on_change(args[0], appends=bool(args[2] & os.O_APPEND and args[2] & os.O_WRONLY))
        elif event == "open":
            self._on_look(args[0])
        elif event in ("os.listdir", "os.scandir"):
            self._on_look(args[0] or ".", listed=True)
        elif event == "os.mkdir":
            if (name := self._name(args[0])) and not self._is_upkeep(name):
                self.marks.setdefault((name, False), ())
        elif event.removeprefix("os.") in _CHANGES:
            self._on_change(args[0])
        elif event == "sqlite3.connect":
            if name := self._name(file_calls.database_file(args[0])):
                self.refuse(f"opens the database {self._shown(name)}")
        elif event in _PROGRAMS and not _is_inside(INQUIRERS):
            self.refuse("starts a program")

    def _name(self, path: Any) -> str | None:
        """None for what holds none of the agent's data."""
        if not isinstance(path, str | bytes | os.PathLike):
            return None
        name = os.path.abspath(os.fsdecode(path))
        if is_installed(name) or is_bytecode(name) or name.startswith(_NO_DATA):
            return None
        if (part := self._worker.shared(Parts).holding(name)) and not part.is_project:
            self.refuse(f"uses this trial's own {self._shown(name)}")
        confines = self._job.confines
        return None if confines and is_within(name, confines.bytecode) else name

    def _is_upkeep(self, name: str) -> bool:
        return not is_within(name, self._root) and self._is_a_librarys_own_import()

    def _on_look(self, path: Any = None, *_: Any, listed: bool = False, **__: Any) -> None:
        name = self._name(path)
        if name and (name, listed) not in self.marks and not self._is_upkeep(name):
            # Python's own search for modules and packages lists the project.
            frames = stacks.of_thread(sys._getframe())
            asker = next(m for m in map(stacks.module, frames) if not m.startswith("graphchaos."))
            if "importlib" not in asker:
                self.marks[name, listed] = mark(name, listed=listed)

    def _on_change(self, path: Any, *, appends: bool = False) -> None:
        name, confines = self._name(path), self._job.confines
        if name is None or name in DEVICES:
            return
        if confines and not confines.may("write", name):
            self.refuse(f"changes {self._shown(name)}")
        if self._is_upkeep(name):
            return
        if not appends or is_within(name, self._own_folder):
            self.refuse(f"changes {self._shown(name)}")
        self.appended.add(name)  # A line in a log, unless the agent reads it back.

    def left_behind(self) -> str | None:
        """What a fork would share with its template, or would lack."""
        descriptors, _, threads = self._at_start
        if name := self._variable_kept():
            return f"keeps this trial's own {name}"
        if threading.active_count() > 1:
            return f"leaves the thread {threading.enumerate()[-1].name} running"
        if _descriptors().keys() - descriptors.keys():
            gc.collect()
        for fd, target in _descriptors().items():
            if fd not in descriptors and target not in ("/dev/null", "/dev/urandom"):
                is_file = target.startswith("/")
                return f"leaves {self._shown(target) if is_file else 'a socket or a pipe'} open"
        if _native_threads().keys() - threads.keys():
            self._quietly(_announce_a_fork)
        for id, name in _native_threads().items():
            if id not in threads and not name.startswith(_SURVIVES_A_FORK) and _goes_on(id):
                return "leaves a native thread running"
        return None

    def _variable_kept(self) -> str | None:
        while self._listed:
            library, names = self._listed.popitem()
            modules = preload.imported_since()
            holdings = Holdings({name: modules[name] for name in modules if _top(name) == library})
            for name in sorted(names):
                if holdings.text(self._variables[name]):
                    return name
        return None

    def changed_the_process(self) -> str | None:
        if _shared_memory() - self._at_start[1]:
            return "leaves shared memory"
        if signal.getitimer(signal.ITIMER_REAL)[0]:
            return "sets an alarm"
        return "changes the working directory" if os.getcwd() != self._folder else None


@contextmanager
def _replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    real = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        if getattr(owner, name) is value:
            setattr(owner, name, real)


def _top(module: str) -> str:
    return module.partition(".")[0]


def _importers(frames: list[FrameType]) -> list[str]:
    bodies = (frame for frame in frames if frame.f_code.co_name == "<module>")
    return [_top(stacks.module(f)) for f in bodies if is_installed(f.f_code.co_filename)]


def _is_inside(modules: tuple[str, ...]) -> bool:
    return any(stacks.module(frame) in modules for frame in stacks.of_thread(sys._getframe()))


def _descriptors() -> dict[int, str]:
    found = {}
    for fd in map(int, os.listdir("/dev/fd")):
        with suppress(OSError):
            os.fstat(fd)  # The listing's own has been closed.
            found[fd] = ""
            found[fd] = os.readlink(f"/proc/self/fd/{fd}")
    return found


def _shared_memory() -> set[str]:
    with suppress(OSError), open("/proc/self/maps") as maps:
        return {line for line in maps if " rw-s " in line}
    return set()


def _native_threads() -> dict[str, str]:
    found = {}
    with suppress(OSError):
        for id in os.listdir("/proc/self/task"):
            with suppress(OSError), open(f"/proc/self/task/{id}/comm") as name:
                found[id] = name.read()
    return found


def _announce_a_fork() -> None:
    """Some pools of threads, such as numpy's, end when they hear of one."""
    if not (child := os.fork()):
        os._exit(0)
    os.waitpid(child, 0)


def _goes_on(thread: str) -> bool:
    """One that has been joined may yet be listed for a moment."""
    for _ in range(20):
        if not os.path.exists(f"/proc/self/task/{thread}"):
            return False
        Wait(0.01).block()
    return True


def use_temp_folder(order: TemplateOrder) -> None:
    """Python finds it by writing a file there, which would look like the import's doing."""
    if not order.per_trial & {"TMPDIR", "TEMP", "TMP"}:
        tempfile.gettempdir()
