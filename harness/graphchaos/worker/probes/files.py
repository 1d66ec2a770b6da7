"""Makes each of Python's changes to a watched file a request to the gate."""

from __future__ import annotations

import functools
import io
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from graphchaos.worker.base import patches
from graphchaos.worker.confinement import logs
from graphchaos.worker.confinement.file_calls import name_of
from graphchaos.worker.probes import origins, programs
from graphchaos.worker.probes.watched import Parts
from graphchaos.worker.state import WorkerState

_BUFFER_BYTES = 1024 * 1024  # Each full buffer is a request, and a large file must not be a flood.
_WRITING = os.O_WRONLY | os.O_RDWR


class _File(io.FileIO):
    """What Python's buffers write to."""

    writes: FileWrites
    watched_as: str | None = None
    seen: tuple[int, int] | None = None
    is_buffered = False
    _landed = 0  # The bytes of a write that a fault then made to raise.

    def state(self) -> tuple[int, int]:
        status = os.fstat(self.fileno())
        return status.st_size, status.st_mtime_ns

    def _change(self, real: Callable[[], Any]) -> Any:
        def work() -> Any:
            try:
                return real()
            finally:
                self.seen = self.state()

        return self.writes.change("write", [self.watched_as], work) if self.watched_as else real()

    def write(self, data: Any, /) -> Any:
        # After an error a buffer sends its bytes again, and a real write that failed took none.
        if self.is_buffered and (landed := self._landed):
            self._landed = 0
            return landed

        def write() -> Any:
            self._landed = io.FileIO.write(self, data) or 0
            return self._landed

        written, self._landed = self._change(write), 0
        return written

    def truncate(self, size: int | None = None, /) -> Any:
        return self._change(lambda: io.FileIO.truncate(self, size))

    def close(self) -> None:
        try:
            if not self.closed and self.seen and self.seen != self.state():
                self._change(lambda: None)  # Native code, or a child, has used the descriptor.
        finally:
            super().close()


def _open(
    writes: FileWrites,
    /,
    file: Any,
    mode: str = "r",
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    closefd: bool = True,
    opener: Any = None,
) -> Any:
    path = os.fspath(file) if isinstance(file, os.PathLike) else file
    raw = _File(path, mode.replace("t", ""), closefd, opener or _opener)
    raw.writes = writes
    raw.watched_as, raw.seen = writes.watched_name(raw.fileno()), raw.state()
    if buffering == 0:
        return raw
    raw.is_buffered = True
    kind = io.BufferedRandom if "+" in mode else io.BufferedWriter
    buffered = kind(raw, buffering if buffering > 1 else _BUFFER_BYTES)
    if "b" in mode:
        return buffered
    text = io.TextIOWrapper(buffered, encoding, errors, newline, line_buffering=buffering == 1)
    text.mode = mode  # type: ignore[misc]
    return text


def _opener(path: Any, flags: int) -> int:
    return os.open(path, flags, 0o666)


class FileWrites:
    def __init__(self, worker: WorkerState) -> None:
        self._worker, self._parts = worker, worker.shared(Parts)
        self._opened: dict[int, tuple[str, int]] = {}  # A descriptor's watched file and inode.
        self._other_open, worker.seal.open_file = worker.seal.open_file, self._open_file
        patches.wrap("os:open", self._opening)
        for name in ("write", "pwrite", "writev", "ftruncate"):
            patches.wrap(f"os:{name}", self._writing)
        for name in ("mkdir", "rmdir", "remove", "unlink", "truncate"):
            verb = name.replace("unlink", "remove")
            patches.wrap(f"os:{name}", functools.partial(self._on_one_path, verb))
        for name in ("rename", "replace", "link", "symlink"):
            verb = name.replace("replace", "rename")
            patches.wrap(f"os:{name}", functools.partial(self._on_two_paths, verb))

    def _open_file(self, file: Any, mode: str, *args: Any, **kwargs: Any) -> Any:
        if not set(mode).isdisjoint("wax+"):
            name = self.watched_name(file) if isinstance(file, int) else name_of(file)
            if self._parts.holding(name) and not logs.is_a_handlers_doing():
                return _open(self, file, mode, *args, **kwargs)
        return self._other_open(file, mode, *args, **kwargs)

    def change(self, verb: str, names: list[str | None], real: Callable[[], Any]) -> Any:
        part = next(filter(None, map(self._parts.holding, reversed(names))), None)
        if part is None or logs.is_a_handlers_doing():
            return real()
        own = [name for name in names if name and self._parts.holding(name) is part]
        if (origin := origins.here()).is_saving:
            for name in own:
                self._worker.seal.note_upkeep(name)
            return real()
        self._parts.will_write(part, origin)
        changes_nothing = verb == "mkdir" and os.path.lexists(own[0])
        if changes_nothing or all(map(part.ignores, own)) or not part.takes_a_request(origin):
            return real()

        def work() -> Any:
            try:
                return real()
            finally:
                for name in own:
                    self._worker.unseen_writes.explain(name)

        operation, arguments = (
            f"{verb} {part.shown(own[-1])}",
            {"paths": list(map(part.path_of, own))},
        )
        return origins.request(
            self._worker, origin, part.service, operation, arguments, work, programs.io_error
        )

    def watched_name(self, fd: int) -> str | None:
        with suppress(KeyError, OSError, TypeError):
            name, inode = self._opened[fd]
            return name if os.fstat(fd).st_ino == inode else None
        return None

    def _opening(self, real: Any) -> Callable[..., Any]:
        def open(path: Any, flags: int, mode: int = 0o777, *, dir_fd: int | None = None) -> Any:
            work = functools.partial(real, path, flags, mode, dir_fd=dir_fd)
            if not flags & (_WRITING | os.O_CREAT):
                return work()
            name = name_of(path, dir_fd, follow=not flags & (os.O_NOFOLLOW | os.O_EXCL))
            if name is None or self._parts.holding(name) is None or os.path.isdir(name):
                return work()
            changes = flags & os.O_TRUNC or (flags & os.O_CREAT and not os.path.exists(name))
            fd = self.change("open", [name], work) if changes else work()
            self._opened[fd] = name, os.fstat(fd).st_ino
            return fd

        return open

    def _writing(self, real: Any) -> Callable[..., Any]:
        def write(fd: int, *args: Any) -> Any:
            if fd not in self._opened or not (name := self.watched_name(fd)):
                return real(fd, *args)
            return self.change("write", [name], lambda: real(fd, *args))

        return write

    def _on_one_path(self, verb: str, real: Any) -> Callable[..., Any]:
        def call(path: Any, *args: Any, **kwargs: Any) -> Any:
            name = name_of(path, kwargs.get("dir_fd"), follow=verb == "truncate")
            return self.change(verb, [name], lambda: real(path, *args, **kwargs))

        return call

    def _on_two_paths(self, verb: str, real: Any) -> Callable[..., Any]:
        def call(src: Any, dst: Any, *args: Any, **kwargs: Any) -> Any:
            names = [name_of(dst, kwargs.get("dst_dir_fd", kwargs.get("dir_fd")), follow=False)]
            if verb == "rename":
                names.insert(0, name_of(src, kwargs.get("src_dir_fd"), follow=False))
            return self.change(verb, names, lambda: real(src, dst, *args, **kwargs))

        return call
