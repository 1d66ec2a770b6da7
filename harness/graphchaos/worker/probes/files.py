"""Makes each of Python's changes to a watched file a request to the gate."""

from __future__ import annotations

import functools
import io
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from graphchaos.worker.base.unseen_writes import UNSEEN_WRITES
from graphchaos.worker.probes import file_calls, logs, origins, programs, seal
from graphchaos.worker.probes.file_calls import name_of
from graphchaos.worker.probes.watched import part_of

_BUFFER_BYTES = 1024 * 1024  # Each full buffer is a request, and a large file must not be a flood.
_WRITING = os.O_WRONLY | os.O_RDWR

_opened: dict[int, tuple[str, int]] = {}  # By descriptor, a watched file's name and inode.


def _change(verb: str, names: list[str | None], real: Callable[[], Any]) -> Any:
    part = next(filter(None, map(part_of, reversed(names))), None)
    if part is None or logs.is_a_handlers_doing():
        return real()
    own = [name for name in names if name and part_of(name) is part]
    if (origin := origins.here()).is_saving:
        for name in own:
            seal.current.note_upkeep(name)
        return real()
    part.will_write(origin)
    changes_nothing = verb == "mkdir" and os.path.lexists(own[0])
    if changes_nothing or all(map(part.ignores, own)) or not part.takes_a_request(origin):
        return real()

    def work() -> Any:
        try:
            return real()
        finally:
            for name in own:
                UNSEEN_WRITES.explain(name)

    operation, arguments = f"{verb} {part.shown(own[-1])}", {"paths": list(map(part.path_of, own))}
    return origins.request(origin, part.service, operation, arguments, work, programs.io_error)


def _watched_name(fd: int) -> str | None:
    with suppress(KeyError, OSError, TypeError):
        name, inode = _opened[fd]
        return name if os.fstat(fd).st_ino == inode else None
    return None


class _File(io.FileIO):
    """What Python's buffers write to."""

    watched_as: str | None = None
    seen: tuple[int, int] | None = None

    def state(self) -> tuple[int, int]:
        status = os.fstat(self.fileno())
        return status.st_size, status.st_mtime_ns

    def _change(self, real: Callable[[], Any]) -> Any:
        def work() -> Any:
            try:
                return real()
            finally:
                self.seen = self.state()

        return _change("write", [self.watched_as], work) if self.watched_as else real()

    def write(self, data: Any, /) -> Any:
        return self._change(lambda: io.FileIO.write(self, data))

    def truncate(self, size: int | None = None, /) -> Any:
        return self._change(lambda: io.FileIO.truncate(self, size))

    def close(self) -> None:
        try:
            if not self.closed and self.seen and self.seen != self.state():
                self._change(lambda: None)  # Native code, or a child, has used the descriptor.
        finally:
            super().close()


def _open(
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
    raw.watched_as, raw.seen = _watched_name(raw.fileno()), raw.state()
    if buffering == 0:
        return raw
    kind = io.BufferedRandom if "+" in mode else io.BufferedWriter
    buffered = kind(raw, buffering if buffering > 1 else _BUFFER_BYTES)
    if "b" in mode:
        return buffered
    text = io.TextIOWrapper(buffered, encoding, errors, newline, line_buffering=buffering == 1)
    text.mode = mode  # type: ignore[misc]
    return text


def _opener(path: Any, flags: int) -> int:
    return os.open(path, flags, 0o666)


def _opening(real: Any) -> Callable[..., Any]:
    def open(path: Any, flags: int, mode: int = 0o777, *, dir_fd: int | None = None) -> Any:
        work = functools.partial(real, path, flags, mode, dir_fd=dir_fd)
        if not flags & (_WRITING | os.O_CREAT):
            return work()
        name = name_of(path, dir_fd, follow=not flags & (os.O_NOFOLLOW | os.O_EXCL))
        if name is None or part_of(name) is None or os.path.isdir(name):
            return work()
        changes = flags & os.O_TRUNC or (flags & os.O_CREAT and not os.path.exists(name))
        fd = _change("open", [name], work) if changes else work()
        _opened[fd] = name, os.fstat(fd).st_ino
        return fd

    return open


def _writing(real: Any) -> Callable[..., Any]:
    def write(fd: int, *args: Any) -> Any:
        if fd not in _opened or not (name := _watched_name(fd)):
            return real(fd, *args)
        return _change("write", [name], lambda: real(fd, *args))

    return write


def _on_one_path(verb: str, real: Any) -> Callable[..., Any]:
    def call(path: Any, *args: Any, **kwargs: Any) -> Any:
        name = name_of(path, kwargs.get("dir_fd"), follow=verb == "truncate")
        return _change(verb, [name], lambda: real(path, *args, **kwargs))

    return call


def _on_two_paths(verb: str, real: Any) -> Callable[..., Any]:
    def call(src: Any, dst: Any, *args: Any, **kwargs: Any) -> Any:
        names = [name_of(dst, kwargs.get("dst_dir_fd", kwargs.get("dir_fd")), follow=False)]
        if verb == "rename":
            names.insert(0, name_of(src, kwargs.get("src_dir_fd"), follow=False))
        return _change(verb, names, lambda: real(src, dst, *args, **kwargs))

    return call


def install() -> None:
    other_open = seal.open_file

    def open_file(file: Any, mode: str, *args: Any, **kwargs: Any) -> Any:
        is_watched = (
            not set(mode).isdisjoint("wax+")
            and part_of(_watched_name(file) if isinstance(file, int) else name_of(file))
            and not logs.is_a_handlers_doing()
        )
        return (_open if is_watched else other_open)(file, mode, *args, **kwargs)

    seal.open_file = open_file
    file_calls.replace("open", _opening)
    for name in ("write", "pwrite", "writev", "ftruncate"):
        file_calls.replace(name, _writing)
    for name in ("mkdir", "rmdir", "remove", "unlink", "truncate"):
        file_calls.replace(name, functools.partial(_on_one_path, name.replace("unlink", "remove")))
    for name in ("rename", "replace", "link", "symlink"):
        file_calls.replace(
            name, functools.partial(_on_two_paths, name.replace("replace", "rename"))
        )
