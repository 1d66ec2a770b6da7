"""Where the kernel offers nothing: Python's own writes are checked, and only Python is run."""

from __future__ import annotations

import errno
import os
import sys
from types import FrameType
from typing import Any, NoReturn

from graphchaos.formats import confines
from graphchaos.formats.confines import Act
from graphchaos.worker.base import patches
from graphchaos.worker.base.context import call_site
from graphchaos.worker.confinement import file_calls
from graphchaos.worker.confinement.seal import Seal

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
# An audit event → for each path, the act and the places of the path and of its `dir_fd`.
_CHANGES: dict[str, list[tuple[Act, int, int | None]]] = {
    "os.mkdir": [("create", 0, 2)],
    "os.symlink": [("create", 1, 2)],
    "os.link": [("alter", 0, 2), ("create", 1, 3)],
    "os.remove": [("remove", 0, 1)],
    "os.rmdir": [("remove", 0, 1)],
    "os.rename": [("remove", 0, 2), ("replace", 1, 3)],
    "os.chmod": [("alter", 0, 2)],
    "os.chown": [("alter", 0, 3)],
    "os.utime": [("alter", 0, 3)],
    "os.truncate": [("alter", 0, None)],
    "os.chflags": [("alter", 0, None)],
    "os.setxattr": [("alter", 0, None)],
    "os.removexattr": [("alter", 0, None)],
}
# An audit event that starts a program → the place of its command among the event's arguments.
_PROGRAMS = {
    "subprocess.Popen": 1,
    "os.exec": 1,
    "os.posix_spawn": 1,
    "os.spawn": 2,
    "pty.spawn": 0,
}


def refuse(seal: Seal, refusal: str) -> NoReturn:
    seal.reporter.doubt(refusal := confines.with_line(refusal, call_site()))
    raise PermissionError(errno.EACCES, f"graphchaos: {refusal}")


def install(seal: Seal) -> None:
    def check(act: Act, given: Any, folder: int | None = None) -> None:
        limits = seal.limits
        assert limits is not None
        path = file_calls.resolve(given, folder, follow=act in ("write", "alter"))
        if limits.may(act, path) or not path.startswith("/"):
            return
        exists, has_parent = os.path.lexists(path), os.path.exists(os.path.dirname(path))
        error = limits.own_failure(act, path, exists=exists, has_parent=has_parent)
        if error or confines.is_bytecode(path):
            raise OSError(error or errno.EACCES, os.strerror(error or errno.EACCES), given)
        refuse(seal, limits.refusal(path, "the agent"))

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            file, mode, flags = arguments
            # With no mode it is `os.open`, which is checked below, where its `dir_fd` is known.
            if mode and flags & _WRITING and not isinstance(file, int) and file not in streams:
                check("write", file)
        elif event in _CHANGES:
            for act, path, folder in _CHANGES[event]:
                check(act, arguments[path], None if folder is None else arguments[folder])
        elif event == "sqlite3.connect":
            if file := file_calls.database_file(arguments[0], to_write=True):
                check("write", file)
        elif event == "os.system":
            _check_program(seal, ["sh", "-c", arguments[0]])
        elif event in _PROGRAMS:
            _check_program(seal, arguments[_PROGRAMS[event]])
        elif event in ("os.kill", "os.killpg") and arguments[1] and not _is_own(arguments[0]):
            refuse(seal, confines.refusal("the agent", "signal a process", "is not its own"))

    streams = ("/dev/stdout", "/dev/stderr")

    def open_checked(path: Any, flags: int, mode: int = 0o777, *, dir_fd: int | None = None) -> Any:
        if flags & _WRITING:
            check("write", path, dir_fd)
        return real_open(path, flags, mode, dir_fd=dir_fd)

    sys.addaudithook(audit)
    real_open = patches.patch("os:open", open_checked)


def _check_program(seal: Seal, command: Any) -> None:
    words = list(map(os.fsdecode, command if isinstance(command, list | tuple) else [command]))
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__") not in confines.INQUIRERS:
        frame = frame.f_back
    is_trusted = frame is not None or not seal.our_scripts.isdisjoint(words)
    assert seal.limits is not None
    if not is_trusted and (refusal := seal.limits.program_refusal(words, None, "the agent")):
        refuse(seal, refusal)


def _is_own(process: int) -> bool:
    """It is in our session, or it is a child that has started one of its own."""
    try:
        if process == -1 or os.getsid(abs(process)) == os.getsid(0):
            return process != -1
        os.waitid(os.P_PID, abs(process), os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except (OSError, AttributeError) as error:
        return isinstance(error, ProcessLookupError)  # Then the signal will find nobody.
    return True
