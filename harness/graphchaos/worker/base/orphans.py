"""Finds and ends the processes that have left their group, as a daemon does. It needs Linux."""

from __future__ import annotations

import ctypes
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress

from graphchaos.worker.base.child_exits import has_a_child

_SET_CHILD_SUBREAPER = 36


def adopt() -> None:
    """From now on, a descendant whose parent ends becomes this process's child."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def kill_all() -> None:
    """Each death hands us the next generation."""
    # To list the children takes a look at every process on the machine.
    while has_a_child() and (killed := list(filter(_kill, _children()))):
        for pid in killed:
            with suppress(ChildProcessError):
                os.waitpid(pid, 0)


def _kill(pid: int) -> bool:
    try:
        os.kill(pid, signal.SIGKILL)
    except OSError:  # It has become another user's.
        return False
    return True


def _children() -> Iterator[int]:
    for name in filter(str.isdigit, os.listdir("/proc")) if sys.platform == "linux" else ():
        with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as stat:
            if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                yield int(name)
