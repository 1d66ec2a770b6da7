"""Records the programs that a task starts and, if it is not confined, what it writes for real."""

from __future__ import annotations

import functools
import os
import shlex
import sys
import threading
import weakref
from collections.abc import Callable
from types import FrameType
from typing import Any

from graphchaos.formats.confines import INQUIRERS, is_bytecode, is_within, plain_command
from graphchaos.formats.protocol import Job
from graphchaos.history.events import Doubt, Outlet
from graphchaos.worker.base import patches, stacks
from graphchaos.worker.base.context import innermost_line, is_installed
from graphchaos.worker.confinement import file_calls, logs
from graphchaos.worker.probes import commits, origins
from graphchaos.worker.probes.origins import Origin
from graphchaos.worker.state import WorkerState

_MOST_RECORDS = 2000
_SQL_WRITE = ("INSERT", "UPDATE", "DELETE", "MERGE", "TRUNCATE")


def is_upkeep(origin: Origin) -> bool:
    return origin.is_saving or any(module in INQUIRERS for module in origin.libraries)


def command_words(command: Any) -> list[str]:
    if isinstance(command, list | tuple):
        paths = (str, bytes, os.PathLike)
        return [os.fsdecode(word) if isinstance(word, paths) else str(word) for word in command]
    text = os.fsdecode(command) if isinstance(command, bytes | os.PathLike) else str(command)
    try:
        return shlex.split(text)
    except ValueError:
        return text.split()


class UnwatchedWrites:
    def __init__(self, worker: WorkerState) -> None:
        self._worker = worker
        self.watched_programs: list[str] = []  # A command line that holds one of these is watched.
        # It hears each audit event too. A hook cannot be removed, and would slow every fork.
        self.overhear: Callable[[str, tuple[Any, ...]], None] | None = None
        self._throwaway: set[str] = set()
        self._recorded: set[object] = set()
        self._busy = threading.local()
        self._handlers: dict[str, Callable[..., None]] = {
            "open": self._on_open,
            "os.rename": self._on_rename,
            "os.link": lambda _, new, __, fd: self._on_file(new, fd, "made"),
            "os.symlink": lambda _, new, fd: self._on_file(new, fd, "made"),
            "os.remove": lambda path, fd: self._on_file(path, fd, "removed"),
            "os.truncate": lambda path, _: self._on_file(path, None, "written"),
            "os.mkdir": lambda path, *_: None if os.path.isdir(path) else self._touch(path),
            "os.rmdir": lambda path, _: self._touch(path),
            "tempfile.mkstemp": self._on_temporary,
            "tempfile.mkdtemp": self._on_temporary,
            "subprocess.Popen": lambda _, command, *__: self._on_program(command),
            "os.system": lambda command: self._on_program(["sh", "-c", command]),
            "os.posix_spawn": lambda _, command, __: self._on_program(command),
            "os.spawn": lambda _, __, command, ___: self._on_program(command),
        }
        self._other_open, worker.seal.open_file = worker.seal.open_file, self._open_file
        origins.install()
        worker.shared(commits.Commits).unwatched = self._database
        worker.when_imported("psycopg", lambda: _watch_psycopg(worker, self))
        sys.addaudithook(self._audit_hook())

    def _open_file(self, file: Any, mode: str, *args: Any, **kwargs: Any) -> Any:
        opened = self._other_open(file, mode, *args, **kwargs)
        if not self._worker.progress.running and set(mode) & set("wax+"):
            self._follow(opened, file)
        return opened

    def _database(self, name: str) -> commits.CommitListener | None:
        if subject := self.subject(name):
            return _UnwatchedDatabase(self, subject)
        # The others, such as a store or a cache, only count as touched.
        return None if name.endswith("/checkpoints.sqlite") else commits.CommitListener()

    def aim(self, job: Job) -> None:
        """A fork of a template that has made this need only name its own folders."""
        self._root, self._scratch = os.path.realpath(job.root), os.path.realpath(job.scratch)
        self._temp = os.path.realpath(job.env.get("TMPDIR", "/tmp"))
        self._hidden = os.path.realpath(job.env.get("HOME", "/")).rstrip("/") + "/."
        self._is_confined = job.confines is not None
        self._lookups = job.confines and job.confines.lookups
        self.program_line: str | None = None

    def _audit_hook(self) -> Callable[[str, tuple[Any, ...]], None]:
        handlers, busy = self._handlers, self._busy

        def hear(event: str, args: tuple[Any, ...]) -> None:
            if self.overhear:
                self.overhear(event, args)
            if event in handlers and not getattr(busy, "now", False):
                busy.now = True
                try:
                    handlers[event](*args)
                finally:
                    busy.now = False

        return hear

    def record(self, origin: Origin, kind: str, subject: str, how: str) -> None:
        self._worker.progress.touches += 1
        within = origin.performing
        for task in () if is_upkeep(origin) else self._worker.progress.tasks_behind(origin.task):
            key = task, task.attempts, within and within.ran.call, subject, how
            if key in self._recorded or len(self._recorded) > _MOST_RECORDS:
                continue
            self._recorded.add(key)
            outlet = Outlet(kind=kind, subject=subject, how=how, node=task.name, task=task.key)
            outlet.source = origin.line or task.source
            outlet.within = within.service if within else None
            self._worker.channel.record(outlet, flush=True)
            if len(self._recorded) > _MOST_RECORDS:
                message = f"the agent wrote to over {_MOST_RECORDS:,} places that nobody watches"
                self._worker.channel.record(Doubt(reason="outlets", message=message), flush=True)

    def subject(self, name: str | None) -> str | None:
        """A file as a scenario would name it, unless it does not count."""
        if name is None or self._is_confined or is_installed(name) or is_bytecode(name):
            return None
        own = (self._scratch, "/dev", "/proc", "/sys", *self._throwaway)
        if any(is_within(name, folder) for folder in own):
            return None
        return os.path.relpath(name, self._root) if is_within(name, self._root) else name

    def _on_open(self, path: Any, _: Any, flags: int) -> None:
        if (
            flags & (os.O_WRONLY | os.O_RDWR)
            and not isinstance(path, int)
            and not os.path.isdir(path)
        ):
            how = "appended" if flags & os.O_APPEND else "written"
            self._on_file(path, None, how, is_new=not os.path.lexists(path))

    def _on_rename(self, old: Any, new: Any, old_fd: int, new_fd: int) -> None:
        self._on_file(new, new_fd, "written", is_new=not os.path.lexists(new))
        self._on_file(old, old_fd, "removed")

    def _on_temporary(self, path: Any) -> None:
        name = str(file_calls.name_of(path))
        if os.path.dirname(name) == self._temp:
            self._throwaway.add(name)

    def _on_file(self, path: Any, dir_fd: int | None, how: str, *, is_new: bool = False) -> None:
        if logs.is_a_handlers_doing():
            return
        self._touch(path)
        if self._is_confined or not self._worker.progress.running:
            return
        name = file_calls.name_of(path, dir_fd, follow=False)
        if not (subject := self.subject(name)) or (how == "removed" and not _exists(name)):
            return
        origin = origins.here()
        files = (file for _, file, _ in origin.calls[: len(list(origin.libraries))])
        is_its_own = str(name).startswith(self._hidden) and subject.startswith("/")
        if not (is_its_own and any(map(is_installed, files))):  # A library's settings.
            self.record(origin, "file", subject, "made" if is_new else how)

    def _on_program(self, command: Any) -> None:
        words = command_words(command if isinstance(command, list | tuple) else [command])
        origin = origins.here()
        self.program_line = origin.line
        for task in self._worker.progress.tasks_behind(origin.task):
            task.program_line = origin.line
        if words and not any(text in " ".join(words) for text in self.watched_programs):
            self.record(origin, "program", os.path.basename(plain_command(words)[0]), "started")

    def _follow(self, file: Any, name: Any) -> None:
        """For a file that is opened outside any task, as at import, and written in one."""
        subject = not self._is_confined and self.subject(file_calls.name_of(name))
        if not subject or logs.is_a_handlers_doing() or is_upkeep(origins.here()):
            return
        handle = weakref.ref(file)

        def noting(real: Any) -> Callable[[Any], Any]:
            def write(data: Any) -> Any:
                self.record(origins.here(), "file", subject, "appended")
                return real(handle(), data)

            return write

        file.write = noting(type(file).write)

    def _touch(self, path: Any) -> None:
        """A lock or a cache is no effect, but it is a part of what a crash leaves."""
        is_ours = "__pycache__" in str(path) or path in (os.devnull, self._lookups)
        self._worker.progress.touches += not (is_ours or _is_finding_the_temp_folder())

    def line_of(self, frame: FrameType | None) -> str | None:
        """Returns the user's innermost line there or, with no frame, the one that ran a program."""
        if frame is None:
            return self.program_line or next(
                (task.source for task in self._worker.progress.running.copy()), None
            )
        return innermost_line(frame)


def _is_finding_the_temp_folder() -> bool:
    """Python does that by making a file there, and removing it at once."""
    # Without its own frame, which would make a cycle that keeps the agent's files open.
    frames = stacks.of_thread(sys._getframe(1))
    return any(frame.f_code.co_name == "_get_default_tempdir" for frame in frames)


def _exists(name: str | None) -> bool:
    return name is not None and os.path.lexists(name)


class _UnwatchedDatabase(commits.CommitListener):
    def __init__(self, watch: UnwatchedWrites, subject: str) -> None:
        self._watch, self._subject = watch, subject

    def commit(self, origin: Origin, writes: commits.Writes, real: Callable[[], Any]) -> Any:
        result = real()
        self._watch.record(origin, "sqlite", self._subject, "committed")
        return result


def _watch_psycopg(worker: WorkerState, watch: UnwatchedWrites) -> None:
    """Its sockets are native, and so pass the seal."""

    def note(cursor: Any) -> None:
        if (cursor.statusmessage or "").startswith(_SQL_WRITE):
            host, port = cursor.connection.info.host, cursor.connection.info.port
            address = f"{host}/.s.PGSQL.{port}" if host.startswith("/") else f"{host}:{port}"
            if not worker.seal.lets_through(address):
                watch.record(origins.here(), "postgres", address, "committed")

    def noting(real: Any) -> Any:
        def blocking(cursor: Any, *args: Any, **kwargs: Any) -> Any:
            result = real(cursor, *args, **kwargs)
            note(cursor)
            return result

        return functools.wraps(real)(blocking)

    def noting_async(real: Any) -> Any:
        async def asynchronous(cursor: Any, *args: Any, **kwargs: Any) -> Any:
            result = await real(cursor, *args, **kwargs)
            note(cursor)
            return result

        return functools.wraps(real)(asynchronous)

    for method in ("execute", "executemany"):
        patches.wrap(f"psycopg:Cursor.{method}", noting)
        patches.wrap(f"psycopg:AsyncCursor.{method}", noting_async)
