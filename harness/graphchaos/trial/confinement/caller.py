"""A thread of the agent's that is held in a system call, as /proc shows it."""

from __future__ import annotations

import ctypes
import errno
import os
from dataclasses import dataclass

from graphchaos.trial.confinement.syscalls import PathArgument

_AT_FDCWD, _AT_SYMLINK_NOFOLLOW = -100, 0x100
_PATH_MAX, _MOST_LINKS = 4096, 40


class SyscallAnswer(Exception):
    """Ends the call with this error, or with success for 0, and the kernel does not run it."""

    def __init__(self, error: int, refusal: str | None = None) -> None:
        self.error = error
        self.refusal = refusal  # In words, if the agent may take another course because of it.


@dataclass
class CallingThread:
    thread: int
    arguments: tuple[int, ...]

    @property
    def name(self) -> str:
        with open(f"/proc/{self.thread}/comm", errors="replace") as file:
            program = file.read().strip()
        is_worker = os.path.samefile(f"/proc/{self.thread}/exe", "/proc/self/exe")
        return "the agent" if is_worker else f"the agent's program `{program}`"

    def integer(self, place: int) -> int:
        return ctypes.c_int(self.arguments[place]).value

    def read(self, address: int, size: int) -> bytes:
        memory = os.open(f"/proc/{self.thread}/mem", os.O_RDONLY)
        try:
            return os.pread(memory, size, address)
        finally:
            os.close(memory)

    def descriptor(self, number: int) -> str:
        """What it has open under that number: a path, or the like of `socket:[123]`."""
        entry = "cwd" if number == _AT_FDCWD else f"fd/{number}"
        try:
            return os.readlink(f"/proc/{self.thread}/{entry}")
        except FileNotFoundError:
            raise SyscallAnswer(errno.EBADF) from None

    def seen(self, path: str) -> str:
        """A path of the agent's, as we can reach it from outside its mounts."""
        return f"/proc/{self.thread}/root{path}"

    def path(self, argument: PathArgument) -> str:
        address = 0 if argument.path is None else self.arguments[argument.path]
        text = os.fsdecode(self.read(address, _PATH_MAX).partition(b"\0")[0]) if address else ""
        if not text and (argument.folder is None or argument.act != "alter"):
            raise SyscallAnswer(errno.ENOENT)
        flags = 0 if argument.flags is None else self.arguments[argument.flags]
        folder = _AT_FDCWD if argument.folder is None else self.integer(argument.folder)
        follows = argument.follows and not flags & _AT_SYMLINK_NOFOLLOW
        return self.resolve(text, folder, follows=follows)

    def resolve(self, path: str, folder: int = _AT_FDCWD, *, follows: bool = True) -> str:
        """As `realpath` would in the agent's process."""
        done = "" if path.startswith("/") else self.descriptor(folder).rstrip("/")
        ahead, links = path.split("/")[::-1], 0
        while ahead:
            part = ahead.pop()
            if part == "..":
                done = done.rpartition("/")[0]
            elif done == "/proc" and part in ("self", "thread-self"):
                done = f"/proc/{self.thread}"
            elif part not in ("", "."):
                target = self._link(f"{done}/{part}") if follows or ahead else None
                if target is None:
                    done = f"{done}/{part}"
                elif (links := links + 1) > _MOST_LINKS:
                    raise SyscallAnswer(errno.ELOOP)
                else:
                    done = "" if target.startswith("/") else done
                    ahead += target.split("/")[::-1]
        return done or "/"

    def _link(self, path: str) -> str | None:
        try:
            return os.readlink(self.seen(path))
        except OSError:
            return None
