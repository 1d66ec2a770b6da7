"""Decides what a trial's copy holds, without walking the whole of a large folder."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Literal, NamedTuple

from graphchaos.common.errors import UsageError
from graphchaos.formats import limits
from graphchaos.formats.confines import TEMP_FOLDERS, is_within, nearest_folder

MOST_FILES = 3000
MOST_BYTES = 32 * 2**20
MOST_BORROWED = 1024  # In one folder. Each is a mount in every process.
_MOST_LEFT_OUT = 8  # With more than this too large in it, a folder is left out whole.
_MOST_LOOKED_AT = 50_000
_MOST_NEIGHBOURS = 256
_NEVER_COPIED = {".git", ".hg", ".tox", ".nox", "node_modules", "chaos-runs"}
# A folder that holds all of one of these is an environment, a tool's cache or one of our runs.
_MARKS = ({"pyvenv.cfg"}, {"conda-meta"}, {"CACHEDIR.TAG"}, {"results.json", "histories"})


class Entry(NamedTuple):
    kind: Literal["folder", "file", "link", "borrowed"]  # What is borrowed is read in place.
    target: str = ""  # Of a link.
    size: int = 0
    modified: int = 0


_FOLDER, _BORROWED = Entry("folder"), Entry("borrowed")


@dataclass
class Layout:
    copied: list[str]  # The root, and any other folder that holds a service's data.
    entries: dict[str, Entry]  # By the user's path.
    is_mounted: bool

    @property
    def borrowed(self) -> list[str]:
        inside = (path for path in self.entries if any(is_within(path, f) for f in self.copied))
        return [path for path in inside if self.entries[path] is _BORROWED]


def lay_out(root: str, scratch: str, wanted: Sequence[str], *, is_mounted: bool) -> Layout:
    """The agent must be able to write each of the `wanted` paths, wherever it lies."""
    tree = _FolderScan(root, scratch).folder(root) if root != os.sep else _Node(_BORROWED)
    if tree.entry is _BORROWED:
        raise UsageError(
            f"{root} holds too much to copy for each trial. Move its data into a subfolder, which "
            "is then read in place, or set `root` to a smaller folder."
        )
    layout = Layout([root], dict(_flattened(tree, root)), is_mounted)
    for path in wanted:
        _make_room(layout, path)
    for path in wanted:
        if layout.entries.get(path) is _BORROWED:
            del layout.entries[path]
    for folder in layout.copied if not is_mounted else ():
        for above in PurePath(folder).parents:  # So that `../shared/prompt.txt` can be read.
            _unfold(layout, str(above), _MOST_NEIGHBOURS)
    for path, entry in layout.entries.items():
        if entry.target and any(is_within(entry.target, folder) for folder in layout.copied):
            layout.entries[path] = Entry(
                "link", os.path.relpath(entry.target, os.path.dirname(path))
            )
    return layout


def _make_room(layout: Layout, path: str) -> None:
    folders = list(map(str, reversed(PurePath(path).parents)))
    if not is_within(path, layout.copied[0]):
        outermost = nearest_folder(path)
        if outermost not in layout.copied:
            layout.copied.append(outermost)
            layout.entries[outermost] = _FOLDER if outermost == path else _BORROWED
        folders = [outermost]
    for folder in (each for each in folders if layout.entries.get(each) is _BORROWED):
        if folder == os.sep or not _unfold(layout, folder, MOST_BORROWED):
            advice = "Use `tempfile`" if folder in TEMP_FOLDERS else "Give it a folder of its own"
            raise UsageError(
                f"{path} cannot have a private copy, because {folder} holds too much. {advice}."
            )


def _unfold(layout: Layout, folder: str, most: int) -> bool:
    """Copies the folder itself, and borrows what it holds. False if that is too much."""
    layout.entries[folder] = _FOLDER
    with suppress(OSError), os.scandir(folder) as listing:
        for each in itertools.islice(listing, most):
            link = each.is_symlink() and Entry("link", os.path.realpath(each.path))
            layout.entries.setdefault(each.path, link or _BORROWED)
        return next(listing, None) is None
    return False


@dataclass
class _Node:
    entry: Entry
    files: int = 1
    size: int = 0
    children: dict[str, _Node] = field(default_factory=dict)

    @property
    def load(self) -> float:
        return max(self.files / MOST_FILES, self.size / MOST_BYTES)


def _flattened(node: _Node, path: str) -> Iterator[tuple[str, Entry]]:
    yield path, node.entry
    for name, child in node.children.items():
        yield from _flattened(child, f"{path}/{name}")


class _FolderScan:
    def __init__(self, root: str, scratch: str) -> None:
        self._root, self._scratch = root, scratch
        self._looked_at = 0

    def folder(self, path: str) -> _Node:
        is_root = path == self._root
        most = limits.COPY_FILES if is_root else MOST_FILES
        with os.scandir(path) as listing:
            found = {each.name: each for each in itertools.islice(listing, most)}
        self._looked_at += len(found)
        if len(found) == most or (not is_root and any(mark <= found.keys() for mark in _MARKS)):
            return _Node(_BORROWED)
        children = {n: self._node(found[n]) for n in sorted(found) if n != "__pycache__"}
        folder = _Node(_FOLDER, children=children)
        folder.files += sum(child.files for child in children.values())
        folder.size += sum(child.size for child in children.values())
        for left_out, name in enumerate(sorted(children, key=lambda name: -children[name].load)):
            child = children[name]
            # The root's small files are always copied, because borrowing one would cost more.
            if folder.load <= 1 or (is_root and child.load <= 1 / MOST_BORROWED):
                break
            if left_out == (MOST_BORROWED if is_root else _MOST_LEFT_OUT):
                return _Node(_BORROWED)
            folder.files, folder.size = folder.files - child.files + 1, folder.size - child.size
            children[name] = _Node(_BORROWED)
        return folder

    def _node(self, found: os.DirEntry[str]) -> _Node:
        with suppress(OSError):
            if found.is_symlink():
                return _Node(Entry("link", os.path.realpath(found.path)))
            if found.is_file() and os.access(found.path, os.R_OK):
                status = found.stat()
                return _Node(
                    Entry("file", "", status.st_size, status.st_mtime_ns), 1, status.st_size
                )
            is_wanted = found.name not in _NEVER_COPIED and found.path != self._scratch
            if found.is_dir() and is_wanted and self._looked_at < _MOST_LOOKED_AT:
                return self.folder(found.path)
        return _Node(_BORROWED)
