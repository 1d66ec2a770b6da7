"""Has the kernel confine this process and all that it starts. It must have only one thread."""

from __future__ import annotations

import _socket
import ctypes
import os
import pickle
import struct
import sys
from collections.abc import Callable
from contextlib import suppress

from graphchaos.formats.confines import (
    DEVICES,
    HAND_OVER_FLAGS,
    SHARED_MEMORY,
    Confines,
    nearest_folder,
)

_libc = ctypes.CDLL(None, use_errno=True)

_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
_BIND, _RECURSIVE, _PRIVATE = 0x1000, 0x4000, 0x40000
_MOUNT_SETATTR, _AT_FDCWD, _AT_RECURSIVE, _READ_ONLY = 442, -100, 0x8000, 1

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_WRITE_FILE, _TRUNCATE = 1 << 1, 1 << 14
_CHANGE_FOLDER = sum(1 << bit for bit in range(4, 14))  # Remove, make and move, of each kind.
_SCOPE_SIGNALS = 2

_NO_NEW_PRIVILEGES = 38
_CAPABILITIES_V3 = 0x20080522
_OVER_FILES = 0b11111  # CHOWN, DAC_OVERRIDE, DAC_READ_SEARCH, FOWNER and FSETID.
_SET_FILTER, _NEW_LISTENER, _WAIT_KILLABLE = 1, 8, 32


def _call(what: str, function: Callable[..., int], *arguments: int | bytes | None) -> int:
    result = function(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments))
    if result < 0:
        raise OSError(f"{what}: {os.strerror(ctypes.get_errno())}")
    return result


def enter(limits: Confines) -> None:
    if limits.level == "namespaces":
        _mount_copy(limits)
    _call("no_new_privs", _libc.prctl, _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    _drop_capabilities()
    _restrict_writes(limits)
    if limits.supervisor:
        _submit_to_supervisor(limits)


def _mount_copy(limits: Confines) -> None:
    """Puts the copy at the project's own path, and makes all else read-only."""
    user, group = os.geteuid(), os.getegid()
    # Root needs no user namespace, and in one could not read the files of others.
    if _libc.unshare(_NEW_MOUNTS):
        _call("user namespaces", _libc.unshare, _NEW_USERS | _NEW_MOUNTS)
        maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
        for name, text in maps.items():
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
    _call("mount", _libc.mount, None, b"/", None, _RECURSIVE | _PRIVATE, None)
    own = (limits.folder, limits.bytecode, SHARED_MEMORY, *_allowed_folders(limits))
    writable = {path: path for path in own if os.access(path, os.W_OK)}
    writable |= {folder: limits.top + folder for folder in limits.copied}
    # Each source is opened before any mount can hide it, and outer folders are mounted first.
    sources = {}
    for path, source in ({path: path for path in limits.borrowed} | writable).items():
        with suppress(FileNotFoundError):
            sources[path] = os.open(source, os.O_PATH)
    for path in sorted(sources):
        if os.path.exists(path):  # An earlier process may have moved its folder.
            _bind(f"/proc/self/fd/{sources[path]}", path)
        os.close(sources[path])
    _set_attributes("/", _AT_RECURSIVE, add=_READ_ONLY)
    for path in writable:
        _set_attributes(path, 0, remove=_READ_ONLY)


def _allowed_folders(limits: Confines) -> set[str]:
    """The kernel opens the whole of each. The supervisor holds the agent to what `allow` names."""
    return set(map(nearest_folder, limits.allowed))


def _bind(source: str, target: str) -> None:
    paths = os.fsencode(source), os.fsencode(target)
    _call(f"mounting {target}", _libc.mount, *paths, None, _BIND | _RECURSIVE, None)


def _set_attributes(path: str, flags: int, add: int = 0, remove: int = 0) -> None:
    attributes = struct.pack("4Q", add, remove, 0, 0)
    arguments = _AT_FDCWD, os.fsencode(path), flags, attributes, len(attributes)
    _call("mount_setattr", _libc.syscall, _MOUNT_SETATTR, *arguments)


def _drop_capabilities() -> None:
    """Root keeps its way with files, and loses the rest, such as the power to reboot."""
    header, held = struct.pack("Ii", _CAPABILITIES_V3, 0), ctypes.create_string_buffer(24)
    _libc.capget(header, held)
    kept = struct.unpack_from("I", held)[0] & _OVER_FILES if os.geteuid() == 0 else 0
    _call("capset", _libc.capset, header, struct.pack("6I", kept, kept, 0, 0, 0, 0))


def _restrict_writes(limits: Confines) -> None:
    version = _call("Landlock", _libc.syscall, _CREATE_RULESET, None, 0, 1)
    if version < 2:  # The first forbids every move from one folder to another.
        raise OSError("Landlock: it needs Linux 5.19 or later")
    to_file = _WRITE_FILE | (_TRUNCATE if version >= 3 else 0)
    to_folder = to_file | _CHANGE_FOLDER
    handled = struct.pack("3Q", to_folder, 0, _SCOPE_SIGNALS if version >= 6 else 0)
    ruleset = _call("Landlock", _libc.syscall, _CREATE_RULESET, handled, len(handled), 0)
    folders = [*map(limits.moved, limits.copied), *_allowed_folders(limits)]
    folders += [limits.folder, limits.bytecode, SHARED_MEMORY]
    rights = dict.fromkeys(folders, to_folder) | dict.fromkeys((*DEVICES, "/dev/pts"), to_file)
    for path in filter(os.path.exists, rights):
        place = os.open(path, os.O_PATH)
        rule = struct.pack("=Qi", rights[path], place)
        _call("Landlock", _libc.syscall, _ADD_RULE, ruleset, 1, rule, 0)
        os.close(place)
    _call("Landlock", _libc.syscall, _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _install_filter(limits: Confines) -> int:
    steps = ctypes.create_string_buffer(code := bytes.fromhex(limits.filter))
    program = struct.pack("HP", len(code) // 8, ctypes.addressof(steps))
    flags = _NEW_LISTENER | _WAIT_KILLABLE
    return _call("seccomp", _libc.syscall, limits.seccomp, _SET_FILTER, flags, program)


def _submit_to_supervisor(limits: Confines) -> None:
    door = _socket.socket(_socket.AF_UNIX, _socket.SOCK_DGRAM)
    door.connect(limits.supervisor)
    listener = _install_filter(limits)
    rights = _socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("i", listener)
    door.sendmsg([b"."], [rights], HAND_OVER_FLAGS)
    os.close(listener)
    door.close()


def _try_out() -> None:
    """Prints what went wrong, or an address for the harness to try reading."""
    limits = pickle.load(sys.stdin.buffer)
    try:
        enter(limits)
        os.close(_install_filter(limits))
        print(id(limits), flush=True)
    except OSError as error:
        print(error, flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    _try_out()
