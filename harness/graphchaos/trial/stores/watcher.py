"""Follows one service's part of the copy through a trial: what differs, and who wrote it."""

from __future__ import annotations

import asyncio
import json
import os
import re
import sqlite3
import stat
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from graphchaos.formats.confines import SQLITE_SIDECARS, is_bytecode, is_within
from graphchaos.formats.paths import is_excluded, is_ignored
from graphchaos.plugin.stores import DataFake, Store
from graphchaos.trial import seal_log
from graphchaos.trial.site import Site
from graphchaos.trial.stores.diff import Counted
from graphchaos.trial.stores.readers import DatabaseContent, PlainFile, Reader, Snapshots, is_sqlite
from graphchaos_fakes import Effect, Request

_QUICK_BYTES = 2 * 1024 * 1024

Listing = dict[str, tuple[int, int, int]]  # By path: type, size and time. The top itself is "".


def walk(top: Path, path: str = "") -> Iterator[tuple[str, tuple[int, int, int]]]:
    try:
        status = (top / path).lstat()
        names = sorted(os.listdir(top / path)) if stat.S_ISDIR(status.st_mode) else None
    except (FileNotFoundError, NotADirectoryError):
        return
    is_file = names is None
    yield (
        path,
        (stat.S_IFMT(status.st_mode), status.st_size * is_file, status.st_mtime_ns * is_file),
    )
    for name in names or ():
        yield from walk(top, os.path.join(path, name))


@dataclass
class Part:
    """A file or folder. The paths in it start from there."""

    start: Path  # As it was before the trial.
    place: Path  # As it is now.
    seen: str  # The same, as the agent knows it.
    name: str = ""  # Empty for the project.
    snapshot: Counted | None = None  # Of the start, if the store reads itself.
    written: Callable[[], Iterable[str]] = lambda: [""]  # Where it may differ at the end.
    excluded: tuple[str, ...] = ()  # Paths and globs, as the agent knows them.


class PartWatcher(DataFake):
    def __init__(self, site: Site, store: Store, part: Part) -> None:
        super().__init__()
        self._site, self._store, self._part = site, store, part
        self._files: dict[str, Reader] = {}
        self._unseen: dict[str, list[Request]] = defaultdict(list)
        self._upkeep: dict[str, list[str]] = defaultdict(list)  # By file, its tables or "*".
        self._reading = asyncio.Lock()
        self._makers: dict[str, Request] = {}  # The request that first opened each file.
        self._renamed: dict[str, int] = {}  # A line that made drafts → the last process to do so.

    def note_unseen(self, path: str, write: Request) -> None:
        self._unseen[self._file_of(path)].append(write)

    async def look(self, request: Request) -> bool:
        asked = json.loads(request.body)
        paths, verb = asked.get("paths", [""]), request.path.partition(" ")[0]
        if verb in ("open", "mkdir"):
            self._makers.setdefault(paths[0], request)
        elif verb in ("rename", "remove") and (maker := self._makers.pop(paths[0], None)):
            self._renamed[maker.headers["line"]] = int(maker.headers["process"])
        size = sum(entry[1] for top in paths for _, entry in walk(self._part.place, top))
        async with self._reading:
            try:
                # Small data is read at once, before the agent can write again.
                if size < _QUICK_BYTES:
                    return self._compare(paths, request, asked.get("tables", {}))
                return await asyncio.to_thread(
                    self._compare, paths, request, asked.get("tables", {})
                )
            except FileNotFoundError:
                return True  # Another writer has moved it meanwhile.

    async def net_effects(self) -> list[tuple[Request | None, Effect]]:
        if not (tops := list(self._part.written())):
            return []
        for entry in seal_log.entries(self._site.seal_log):
            if "upkeep" in entry:
                self._upkeep[os.path.relpath(entry["upkeep"], self._part.seen)] += entry["tables"]
        async with self._reading:
            await asyncio.to_thread(self._compare, tops, None, {})
        kept = (self._files[path] for path in sorted(self._files) if self._is_kept(path))
        return [effect for reader in kept for effect in reader.effects()]

    def _compare(self, tops: list[str], by: Request | None, tables: dict[str, list[str]]) -> bool:
        changed = False
        for path in sorted(self._suspects(tops)):
            try:
                changed |= self._reader(path).look(by, tables)
            except sqlite3.Error as error:
                self._give_up_on_rows(path, error)
        return changed

    def _suspects(self, tops: list[str]) -> set[str]:
        """The files that differ from the start at a glance, or that did so at an earlier look."""
        if self._part.snapshot is not None:
            return {""}
        tops = list(map(self._file_of, tops))
        was, now = (
            dict(each for top in tops for each in walk(side, top))
            for side in (self._part.start, self._part.place)
        )
        paths = {path for path, _ in was.items() ^ now.items()}
        paths |= {p for p in self._files if any(not top or is_within(p, top) for top in tops)}
        # A commit may have reached only a sidecar, or have left the size and time as they were.
        paths |= {top for top in tops if self._is_database(top)}
        return set(filter(self._is_judged, map(self._file_of, paths)))

    def _file_of(self, path: str) -> str:
        """A sidecar is a part of its database."""
        if self._part.snapshot is not None:
            return ""
        bare = (path.removesuffix(end) for end in SQLITE_SIDECARS if path.endswith(end))
        return next(filter(self._is_database, bare), path)

    def _is_database(self, path: str) -> bool:
        is_named_one = not path and self._store.sidecars == SQLITE_SIDECARS
        return (
            is_named_one or is_sqlite(self._part.place / path) or is_sqlite(self._part.start / path)
        )

    def _is_judged(self, path: str) -> bool:
        part, whole = self._part, os.path.normpath(os.path.join(self._part.seen, path))
        is_the_top = not path and (part.place.is_dir() or part.start.is_dir())
        is_ignored_here = is_ignored(path, self._store.ignored_files) or is_bytecode(path)
        return not (is_the_top or is_ignored_here or is_excluded(whole, part.excluded))

    def _reader(self, path: str) -> Reader:
        part, reader = self._part, self._files.get(path)
        name = os.fsencode(path or part.name).decode(errors="replace")
        places = part.start / path, part.place / path, name
        whole = os.path.normpath(os.path.join(self._store.path or "", path))
        subject = os.fsencode(whole).decode(errors="replace")
        if part.snapshot is not None:
            reader = reader or Snapshots(
                *places, "", subject, before=part.snapshot, snapshot=self._store.snapshot
            )
        elif self._is_database(path):
            if not isinstance(reader, DatabaseContent):
                reader = DatabaseContent(*places, _steady(name) if path else "", subject)
            reader.ignore = [*self._store.ignored_tables, *self._upkeep.get(path or ".", ())]
        elif not isinstance(reader, PlainFile):
            reader = PlainFile(*places, part.name or _group(name), subject)
        if path in self._unseen:
            reader.authors.unseen += self._unseen.pop(path)
        self._files[path] = reader
        return reader

    def _give_up_on_rows(self, path: str, error: sqlite3.Error) -> None:
        site, database = self._site, self._files.pop(path)
        if path:
            plain = self._files[path] = PlainFile(
                database.start, database.now, database.name, database.group, database.subject
            )
            plain.authors.unseen = database.authors.unseen
            plain.look(None, {})
            return
        message = (
            f"the rows of {site.name} cannot be read: {error}. For a table that needs an "
            'extension, add ignore: "NAME*" to the service'
        )
        site.trial.doubt("unreadable_store", message, site.name)

    def _is_kept(self, path: str) -> bool:
        """Not a log's or a saver's own file, and not a draft that a kill left behind."""
        if "*" in self._upkeep.get(path or ".", ()):
            return False
        return not any(self._is_a_draft(str(each)) for each in (path, *Path(path).parents))

    def _is_a_draft(self, path: str) -> bool:
        """The line that made it has since made one that did not stay."""
        maker = self._makers.get(path)
        if maker is None or os.path.lexists(self._part.start / path):
            return False
        return int(maker.headers["process"]) < self._renamed.get(maker.headers["line"], 0)


def _steady(name: str) -> str:
    """A word with a digit in it may be an id or a date, which another run would not have."""
    return re.sub(r"[\w-]*\d[\w-]*", "…", name)


def _group(path: str) -> str:
    """A file's own name may be random, so its effects go by its folder or its type."""
    folder, is_in_one, _ = path.lstrip("./").partition("/")
    suffix = _steady(os.path.splitext(path)[1])
    return _steady(folder) if is_in_one else f"a {suffix} file" if suffix else "the project"
