"""The system calls that can do harm, and the seccomp program that holds them for a ruling."""

from __future__ import annotations

import errno
import functools
import os
import platform
import struct
import sys
from typing import NamedTuple

from graphchaos.formats.confines import HAND_OVER_FLAGS, Act


class PathArgument(NamedTuple):
    """The places, among a call's arguments, of a folder's descriptor and a path from it."""

    act: Act
    folder: int | None
    path: int | None
    follows: bool = False  # Whether a link at the end of the path is followed.
    flags: int | None = None  # Where AT_SYMLINK_NOFOLLOW may say otherwise.


class Syscall(NamedTuple):
    x86_64: int
    aarch64: int | None
    paths: tuple[PathArgument, ...] = ()
    only_if: tuple[int, int] | None = None  # An argument, and bits of which it has to have one.


_P = PathArgument
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_BY_PATH = (_P("alter", None, 0, follows=True),)
_BY_LINK = (_P("alter", None, 0),)
_BY_DESCRIPTOR = (_P("alter", 0, None),)
_RENAME_AT = (_P("remove", 0, 1), _P("replace", 2, 3))
_CALLS = {
    "open": Syscall(2, None, (_P("write", None, 0, follows=True),), (1, _WRITING)),
    "openat": Syscall(257, 56, (_P("write", 0, 1, follows=True),), (2, _WRITING)),
    "creat": Syscall(85, None, (_P("write", None, 0, follows=True),)),
    "truncate": Syscall(76, 45, _BY_PATH),
    "mkdir": Syscall(83, None, (_P("create", None, 0),)),
    "mkdirat": Syscall(258, 34, (_P("create", 0, 1),)),
    "mknod": Syscall(133, None, (_P("create", None, 0),)),
    "mknodat": Syscall(259, 33, (_P("create", 0, 1),)),
    "symlink": Syscall(88, None, (_P("create", None, 1),)),
    "symlinkat": Syscall(266, 36, (_P("create", 1, 2),)),
    "link": Syscall(86, None, (_P("alter", None, 0), _P("create", None, 1))),
    "linkat": Syscall(265, 37, (_P("alter", 0, 1, follows=True), _P("create", 2, 3))),
    "rmdir": Syscall(84, None, (_P("remove", None, 0),)),
    "unlink": Syscall(87, None, (_P("remove", None, 0),)),
    "unlinkat": Syscall(263, 35, (_P("remove", 0, 1),)),
    "rename": Syscall(82, None, (_P("remove", None, 0), _P("replace", None, 1))),
    "renameat": Syscall(264, 38, _RENAME_AT),
    "renameat2": Syscall(316, 276, _RENAME_AT),
    "chmod": Syscall(90, None, _BY_PATH),
    "fchmod": Syscall(91, 52, _BY_DESCRIPTOR),
    "fchmodat": Syscall(268, 53, (_P("alter", 0, 1, follows=True),)),
    "fchmodat2": Syscall(452, 452, (_P("alter", 0, 1, follows=True, flags=3),)),
    "chown": Syscall(92, None, _BY_PATH),
    "fchown": Syscall(93, 55, _BY_DESCRIPTOR),
    "lchown": Syscall(94, None, _BY_LINK),
    "fchownat": Syscall(260, 54, (_P("alter", 0, 1, follows=True, flags=4),)),
    "utime": Syscall(132, None, _BY_PATH),
    "utimes": Syscall(235, None, _BY_PATH),
    "futimesat": Syscall(261, None, (_P("alter", 0, 1, follows=True),)),
    "utimensat": Syscall(280, 88, (_P("alter", 0, 1, follows=True, flags=3),)),
    "setxattr": Syscall(188, 5, _BY_PATH),
    "lsetxattr": Syscall(189, 6, _BY_LINK),
    "fsetxattr": Syscall(190, 7, _BY_DESCRIPTOR),
    "removexattr": Syscall(197, 14, _BY_PATH),
    "lremovexattr": Syscall(198, 15, _BY_LINK),
    "fremovexattr": Syscall(199, 16, _BY_DESCRIPTOR),
    "bind": Syscall(49, 200),
    "connect": Syscall(42, 203),
    "sendto": Syscall(44, 206, only_if=(5, 0xFFFFFFFF)),
    "sendmsg": Syscall(46, 211),
    "sendmmsg": Syscall(307, 269),
    "setsid": Syscall(112, 157),
    "kill": Syscall(62, 129),
    "tkill": Syscall(200, 130),
    "tgkill": Syscall(234, 131),
    "rt_sigqueueinfo": Syscall(129, 138),
    "rt_tgsigqueueinfo": Syscall(297, 240),
    "pidfd_send_signal": Syscall(424, 424),
}
# These would get past the calls above. Programs do without them, as on an older kernel:
# io_uring_setup, openat2, setxattrat, removexattrat and file_setattr.
_ABSENT = (425, 437, 463, 466, 469)
_MACHINES = {"x86_64": (0xC000003E, 317), "aarch64": (0xC00000B7, 277)}  # AUDIT_ARCH, seccomp().

MACHINE = platform.machine()
SUPPORTED = sys.platform == "linux" and MACHINE in _MACHINES and sys.maxsize > 2**32
BY_NUMBER: dict[int, tuple[str, Syscall]] = {
    number: (name, call)
    for name, call in _CALLS.items()
    if (number := getattr(call, MACHINE, None)) is not None
}

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_ALLOW, _HOLD, _NO_SUCH_CALL = 0x7FFF0000, 0x7FC00000, 0x00050000 | errno.ENOSYS
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16  # Offsets in seccomp_data.
_X32 = 0x40000000


def seccomp_number() -> int:
    return _MACHINES[MACHINE][1]


@functools.cache
def program() -> str:
    """In hex. Each step is an operation, the steps to skip if it holds and if not, and a value."""
    allow, hold, absent = ((_RETURN, 0, 0, ruling) for ruling in (_ALLOW, _HOLD, _NO_SUCH_CALL))
    steps = [(_LOAD, 0, 0, _ARCHITECTURE), (_IF_EQUAL, 1, 0, _MACHINES[MACHINE][0]), absent]
    steps += [(_LOAD, 0, 0, _NUMBER), (_IF_AT_LEAST, 0, 1, _X32), absent]
    for number in _ABSENT:
        steps += [(_IF_EQUAL, 0, 1, number), absent]
    for number, (name, call) in BY_NUMBER.items():
        ruling = [hold]
        if call.only_if:
            place, bits = call.only_if
            ruling = [(_LOAD, 0, 0, _ARGUMENTS + 8 * place), (_IF_ANY_BIT, 0, 1, bits), hold, allow]
        elif name == "sendmsg":
            flags = _LOAD, 0, 0, _ARGUMENTS + 8 * 2
            ruling = [flags, (_IF_EQUAL, 1, 0, HAND_OVER_FLAGS), hold, allow]
        steps += [(_IF_EQUAL, 0, len(ruling), number), *ruling]
    return b"".join(struct.pack("HBBI", *step) for step in [*steps, allow]).hex()
