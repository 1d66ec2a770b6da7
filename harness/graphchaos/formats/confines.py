"""What a confined trial may do, as the harness and each of the agent's processes need to know it.

Imports only the standard library: `boot/sitecustomize.py` loads it into other interpreters.
"""

from __future__ import annotations

import errno
import fnmatch
import json
import os
import re
import shlex
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

Level = Literal["namespaces", "landlock", "python"]
LEVELS: tuple[Level, ...] = ("namespaces", "landlock", "python")  # Strongest first.
NATIVE_CLIENT = "a client in native code could not be led to a fake"
DEVICES = tuple(f"/dev/{name}" for name in ("null", "zero", "full", "tty", "ptmx"))
SHARED_MEMORY = "/dev/shm"  # multiprocessing keeps its locks here, and has no setting for it.
TEMP_FOLDERS = ("/tmp", "/var/tmp")
SQLITE_SIDECARS = ("-wal", "-shm", "-journal")
# These modules run fixed programs that only read, such as `uname`. The model clients call them.
INQUIRERS = ("platform", "uuid", "ctypes.util")
# The filter lets a `sendmsg` with just these flags pass, since it hands the filter's listener over.
# They are MSG_DONTROUTE, MSG_EOR and MSG_CONFIRM, which no client has a reason to combine.
HAND_OVER_FLAGS = 0x4 | 0x80 | 0x800
UNCONFINED = "confine: false"

# `create` fails if the path exists, and `remove` if it does not. Neither follows a last link.
Act = Literal["write", "create", "remove", "replace", "alter"]

_SHELLS = ("sh", "bash", "dash", "zsh")
_PYTHON = re.compile(r"(python|pypy)[0-9.]*[a-z]?")


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def rebased(path: str, old: str, new: str) -> str:
    return new + path[len(old) :] if is_within(path, old) else path


def nearest_folder(path: str) -> str:
    """The path itself if it is a folder, or else the first folder above it that exists."""
    while not os.path.isdir(path):
        path = os.path.dirname(path)
    return path


@dataclass
class Confines:
    """Its paths hold no symbolic links. An *original* is a path as the user knows it."""

    level: Level
    root: str
    top: str  # It stands for /, so the copy of an original lies at `top + original`.
    folder: str  # The trial's own.
    bytecode: str  # A cache for the whole run.
    copied: list[str] = field(default_factory=list)  # The folders that have a copy.
    borrowed: list[str] = field(default_factory=list)  # What in those is read in place.
    allowed: list[str] = field(default_factory=list)  # Globs of real paths that may be changed.
    programs: list[str] = field(default_factory=list)  # Globs of those that may run unguarded.
    filter: str = ""  # The seccomp program in hex, and the number of the call that installs it.
    seccomp: int = 0
    supervisor: str = ""  # The address of the socket that takes the filter's listener.

    @property
    def workplace(self) -> str:
        """Where the agent finds the copy of its project."""
        return self.moved(self.root)

    @property
    def home(self) -> str:
        return os.path.join(self.folder, "home")

    @property
    def temp(self) -> str:
        return os.path.join(self.folder, "tmp")

    @property
    def lookups(self) -> str:
        """A file of the names that the agent's Python has resolved, each with an address."""
        return os.path.join(self.folder, "lookups")

    @property
    def write_log(self) -> str:
        """A file in which the supervisor lists the private paths that the agent has written."""
        return os.path.join(self.folder, "written")

    def has_copy(self, original: str) -> bool:
        while original not in self.copied:
            if original in self.borrowed or original == (above := os.path.dirname(original)):
                return False
            original = above
        return True

    def moved(self, original: str) -> str:
        """The path by which the agent should know it."""
        stays = self.level == "namespaces" or is_within(original, self.folder)
        return original if stays or not self.has_copy(original) else self.top + original

    def original(self, path: str) -> str | None:
        """None unless this path of the agent's lies in the copy."""
        if self.level != "namespaces":
            path = path[len(self.top) :] if is_within(path, self.top) else ""
        return path if self.has_copy(path) and not is_within(path, self.folder) else None

    def may(self, act: Act, path: str) -> bool:
        keeps_it = act in ("write", "alter")
        if act == "write" and path in DEVICES:
            return True
        for own in (self.folder, self.bytecode):
            if is_within(path, own):
                return keeps_it or path != own
        if original := self.original(path):
            return keeps_it or original not in self.copied
        is_named = any(is_within(path, g) or fnmatch.fnmatchcase(path, g) for g in self.allowed)
        return is_named and not is_within(path, self.root)

    def own_failure(self, act: Act, path: str, *, exists: bool, has_parent: bool) -> int:
        """The error that the act would meet even if it were allowed, or 0."""
        if exists:
            return errno.EEXIST if act == "create" else 0
        if self.level != "namespaces" and self.has_copy(path):
            return 0  # What it misses may lie in the copy, so the error would be our doing.
        return errno.ENOENT if act in ("remove", "alter") or not has_parent else 0

    def refusal(self, path: str, by: str) -> str:
        shown = rebased(path, self.top, "")
        if not is_within(shown, self.root) and self.has_copy(shown):
            why = "is the real one, and not the copy that its service's NAME_URL leads to"
            setting = allowing(f"file:{shown}")
        elif not is_within(shown, self.root):
            why, setting = "is outside its private folders", allowing(f"file:{shown}")
        elif not self.has_copy(shown):
            why = "was too large to copy for each trial, or is no data"
            part = json.dumps(os.path.relpath(shown, self.root))
            setting = f"services: {{data: {{kind: files, path: {part}}}}}"
        else:
            why = "is in the project itself, and not in the copy that __file__ leads to"
            setting = UNCONFINED
        return refusal(by, f"change {shown}", why, setting)

    def program_refusal(self, words: Sequence[str], search_path: str | None, by: str) -> str | None:
        """Without the kernel, only a Python can be held, because it loads our hooks."""
        words = plain_command(words)
        name = os.path.basename(words[0])
        is_named = any(fnmatch.fnmatchcase(name, glob) for glob in self.programs)
        if is_named or _is_hooked_python(words, search_path):
            return None
        why = "this machine's kernel cannot confine"
        return refusal(by, f"start `{name}`", why, allowing(f"program:{name}"))


def allowing(entry: str) -> str:
    return f"allow: [{json.dumps(entry)}]"


def refusal(by: str, act: str, why: str, setting: str = UNCONFINED) -> str:
    return f"{by} tried to {act}, which {why}, and was refused. Add {setting} to let it through."


def with_line(refusal: str, line: str | None) -> str:
    return refusal.replace(", which ", f" at {line}, which ", 1) if line else refusal


def plain_command(words: Sequence[str]) -> Sequence[str]:
    """A shell line that is one plain command is known by that command."""
    is_line = os.path.basename(words[0]) in _SHELLS and len(words) > 2 and words[1] == "-c"
    if is_line and not re.search(r"[;&|<>`\n(]|^\s*\S*[=$]", words[2].strip()):
        with suppress(ValueError):
            return shlex.split(words[2].strip().removeprefix("exec ")) or words
    return words


def _is_hooked_python(words: Sequence[str], search_path: str | None) -> bool:
    if not _PYTHON.fullmatch(os.path.basename(words[0])):
        try:
            with open(shutil.which(words[0], path=search_path) or "", "rb") as script:
                first_line = os.fsdecode(script.readline(512))
        except OSError:
            return False
        words = [word for word in first_line[2:].split() if os.path.basename(word) != "env"]
        if first_line[:2] != "#!" or not words or not _PYTHON.fullmatch(os.path.basename(words[0])):
            return False
    for word in words[1:]:
        if word in ("-c", "-m") or word.endswith(".py"):
            break
        if re.match(r"-[A-Za-z]*[IES]", word):  # Each of these keeps `sitecustomize` from loading.
            return False
    return True


def is_bytecode(path: str) -> bool:
    """Python goes on without it, so it is no effect, and refusing it casts no doubt."""
    return "__pycache__" in path.split(os.sep)


def file_mark(path: str) -> list[int]:
    """Differs once the file has been written, made or removed."""
    try:
        status = os.lstat(path)
    except OSError:
        return []
    return [0] if os.path.isdir(path) else [status.st_ino, status.st_size, status.st_mtime_ns]
