"""Rules on a held call that would change a file."""

from __future__ import annotations

import errno
import json
import os
import re

from graphchaos.formats import confines
from graphchaos.formats.confines import SHARED_MEMORY, Act, Confines, is_within
from graphchaos.trial.confinement.caller import CallingThread, SyscallAnswer

_UUID_CLOCK = "/var/lib/libuuid/clock.txt"  # `uuid.uuid1` manages without it.
_NO_FILE = re.compile(r"(/proc/\d+/fd/)?(pipe|socket|anon_inode):.*|/memfd:.*")


class Unwritable(SyscallAnswer):
    def __init__(self, path: str, refusal: str) -> None:
        super().__init__(errno.EACCES, refusal)
        self.path = path


class FileRules:
    def __init__(self, limits: Confines, written: set[str] | None) -> None:
        """`written` gains the original of each path in the copy that a call may change."""
        self._limits, self._written = limits, written
        self._logged: set[str] = set()
        self._shared_memory: set[str] = set()  # What the agent has made there itself.

    def check(self, caller: CallingThread, act: Act, path: str) -> None:
        if path.rpartition("/")[0] == self._limits.folder:
            return None  # Most calls are on the checkpointer's files, which lie here.
        if self._limits.may(act, path):
            return self._note(caller, act, path)
        if path in self._shared_memory or _NO_FILE.fullmatch(path):
            return None
        exists, parent = os.path.lexists(caller.seen(path)), os.path.dirname(path)
        if parent == SHARED_MEMORY and not exists:
            return self._shared_memory.add(path)
        has_parent = os.path.exists(caller.seen(parent))
        if error := self._limits.own_failure(act, path, exists=exists, has_parent=has_parent):
            raise SyscallAnswer(error)
        is_dispensable = confines.is_bytecode(path) or path == _UUID_CLOCK
        if is_dispensable or (act == "alter" and path in confines.DEVICES):
            raise SyscallAnswer(errno.EACCES)
        raise Unwritable(path, self._limits.refusal(path, caller.name))

    def _note(self, caller: CallingThread, act: Act, path: str) -> None:
        """The worker reads the log, to learn of writes that it could not see being made."""
        if self._written is None or path in self._logged:
            return
        limits, original = self._limits, self._limits.original(path)
        if not (original or is_within(path, limits.home) or is_within(path, limits.temp)):
            return
        mark = confines.file_mark(caller.seen(path))
        if mark == [0] and act in ("create", "write"):
            return  # The folder exists, or is only opened to hold a file with no name.
        self._logged.add(path)
        self._written.update(filter(None, [original]))
        if not confines.is_bytecode(path):
            with open(limits.write_log, "a") as log:
                log.write(json.dumps([path, mark]) + "\n")

    def rename_across_mounts(self, caller: CallingThread, old: str, new: str) -> None:
        """The kernel would refuse a move from the temp folder into the mounted copy, or back."""
        limits = self._limits
        if limits.level != "namespaces" or self._mount_of(old) == self._mount_of(new):
            return
        ours = [limits.top + path if limits.original(path) else path for path in (old, new)]
        try:
            for theirs, own in zip((old, new), ours, strict=True):
                if not os.path.samefile(caller.seen(os.path.dirname(theirs)), os.path.dirname(own)):
                    return
            os.rename(*ours)
        except OSError as error:
            raise SyscallAnswer(error.errno or errno.EIO) from None
        raise SyscallAnswer(0)

    def _mount_of(self, path: str) -> str:
        mounts = (*self._limits.copied, self._limits.folder)
        return max((each for each in mounts if is_within(path, each)), key=len, default="")
