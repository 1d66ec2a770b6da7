"""Private copies of the agent's folder. A used one is repaired and lent again, which is quick."""

from __future__ import annotations

import bisect
import os
import shutil
import sqlite3
import stat
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field

from graphchaos.formats.confines import SQLITE_SIDECARS
from graphchaos.trial.confinement.layout import Layout

_MOST_SPARE = 20  # More than the trials that run at a time by default.


class StartingCopy:
    """The project as it was when the run began. Each copy is made from it, and compared with it."""

    def __init__(self, layout: Layout, top: str) -> None:
        self.layout, self.top = layout, top
        self.borrowed = layout.borrowed
        self._paths = sorted(layout.entries)
        self.make(top, "", source="")
        for path in self._paths:
            if any(path + end in layout.entries for end in SQLITE_SIDECARS):
                self._absorb_log(path)

    def _absorb_log(self, path: str) -> None:
        """A database that was in use keeps its latest rows beside it until it is opened."""
        if self.layout.entries[path].kind == "file":
            with suppress(sqlite3.Error), closing(sqlite3.connect(self.top + path)) as database:
                database.execute("SELECT count(*) FROM sqlite_master").fetchall()

    def under(self, path: str) -> list[str]:
        first, end = (bisect.bisect_left(self._paths, path + each) for each in "/0")
        return [path] * (path in self.layout.entries) + self._paths[first:end]

    def make(self, top: str, under: str, *, source: str) -> None:
        for path in self.under(under):
            entry, target = self.layout.entries[path], top + path
            with suppress(FileNotFoundError):  # The user has deleted it since.
                if entry.kind == "file":
                    shutil.copy2(source + path, target)
                elif entry.target or (entry.kind == "borrowed" and not self.layout.is_mounted):
                    os.symlink(entry.target or path, target)
                elif entry.kind == "folder" or os.path.isdir(path):
                    os.makedirs(target, exist_ok=True)
                else:
                    os.mknod(target)


@dataclass(eq=False)
class Copy:
    """Its paths are the user's. Each lies at `top + path`."""

    start: StartingCopy
    top: str
    written: set[str] = field(default_factory=set)  # What may differ, with all that is under it.
    is_supervised: bool = False  # Then `written` is whole, and no walk is needed.
    _marks: dict[str, tuple[int, ...]] = field(default_factory=dict)

    def changes(self) -> set[str]:
        """Once the agent has gone."""
        if not self.is_supervised:
            found = dict(each for top in self.start.layout.copied for each in self._walk(top))
            self.written |= {path for path, _ in found.items() ^ self._marks.items()}
            self.is_supervised = True
        return self.written

    def _walk(self, path: str) -> Iterator[tuple[str, tuple[int, ...]]]:
        with suppress(OSError), os.scandir(self.top + path) as listing:
            for each in listing:
                name, status = f"{path}/{each.name}", each.stat(follow_symlinks=False)
                if stat.S_ISDIR(status.st_mode):
                    yield name, (status.st_ino, status.st_mode)
                    yield from self._walk(name)
                else:
                    yield name, (status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    def repair(self, *, is_supervised: bool) -> None:
        repaired: set[str] = set()
        paths = {path + end for path in self.changes() for end in ("", *SQLITE_SIDECARS)}
        for path in sorted(paths):
            # What is below a path that was replaced may lead through a link of the agent's.
            if not any(path[:at] in repaired for at, mark in enumerate(path) if mark == "/"):
                remove(self.top + path)
                self.start.make(self.top, path, source=self.start.top)
                repaired.add(path)
        self.begin(is_supervised=is_supervised, is_as_marked=not repaired)

    def begin(self, *, is_supervised: bool, is_as_marked: bool = False) -> None:
        self.written, self.is_supervised = set(), is_supervised
        if is_supervised:
            self._marks = {}
        elif not (is_as_marked and self._marks):
            self._marks = dict(each for top in self.start.layout.copied for each in self._walk(top))


def remove(path: str) -> None:
    with suppress(FileNotFoundError, NotADirectoryError):
        (shutil.rmtree if stat.S_ISDIR(os.lstat(path).st_mode) else os.unlink)(path)


class Copies:
    """Those of a whole run. `start` and `take` block."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._starts: list[StartingCopy] = []
        self._spare: list[Copy] = []  # The one that was used last comes last.
        self._making, self._lending = threading.Lock(), threading.Lock()
        self._removing = ThreadPoolExecutor()

    def start(self, layout: Layout) -> StartingCopy:
        with self._making:
            if not (same := [each for each in self._starts if each.layout == layout]):
                os.makedirs(self._folder, exist_ok=True)
                same.append(StartingCopy(layout, tempfile.mkdtemp(dir=self._folder)))
                self._starts += same
            return same[0]

    def take(self, start: StartingCopy, name: str, *, is_supervised: bool) -> Copy:
        top = os.path.join(self._folder, name)
        with self._lending:
            used = next((each for each in reversed(self._spare) if each.start is start), None)
            others = [each for each in self._spare if each is not used]
            surplus, self._spare = others[:-_MOST_SPARE], others[-_MOST_SPARE:]
        if used:
            try:
                os.rename(used.top, top)
                used.top = top
                used.repair(is_supervised=is_supervised)
            except OSError:  # The agent has made something that we cannot remove.
                top, surplus, used = f"{top}-new", [*surplus, used], None
        for copy in surplus:
            shutil.rmtree(copy.top, ignore_errors=True)
        if used is None:
            start.make(top, "", source=start.top)
            (used := Copy(start, top)).begin(is_supervised=is_supervised)
        return used

    def give_back(self, copy: Copy) -> None:
        with self._lending:
            self._spare.append(copy)

    def discard_spares(self) -> None:
        """Returns at once. They are removed side by side, since each waits for the disk."""
        with self._lending:
            spares, self._spare = self._spare, []
        for copy in spares:
            self._removing.submit(shutil.rmtree, copy.top, ignore_errors=True)

    def close(self) -> None:
        self._removing.shutdown()
