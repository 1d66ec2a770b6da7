"""`${project}/…`: a path that holds wherever in the project its scenario is kept."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from graphchaos.formats.values import Invalid

PROJECT = "${project}"
# In a run folder, which may lie anywhere: the way from its `failures` to their project.
ORIGIN = ".origin"
_MARKS = ("langgraph.json", "pyproject.toml", ".git")


def _is_marked(folder: Path) -> bool:
    return any(os.path.lexists(folder / mark) for mark in _MARKS)


def project_of(roots: Iterable[str]) -> Path:
    """The folder to state paths from, for agents that run in these."""
    root = Path(os.path.commonpath(list(roots)))
    marked = [folder for folder in (root, *root.parents) if _is_marked(folder)]
    here = Path.cwd().resolve()
    if here in root.parents and (here in marked or not marked):
        return here
    return marked[0] if marked else root


def stated_from(project: Path, path: str) -> str:
    """Of an absolute path, which may end in `:name`."""
    return f"{PROJECT}/{Path(os.path.relpath(path, project)).as_posix()}".removesuffix("/.")


def find(path: str, folder: Path) -> Path:
    """`path` starts with `${project}`, in a scenario that is kept in `folder`."""
    return _find(path, folder).resolve()


def interpreter(path: str, folder: Path) -> str:
    """Its links are kept, as they make a virtual environment. `--python` may yet replace it."""
    if path.startswith(PROJECT):
        with suppress(Invalid):
            return os.path.abspath(_find(path, folder))
        return os.path.abspath(path.replace(PROJECT, ".", 1))
    return os.path.abspath(folder / os.path.expanduser(path))


def _find(path: str, folder: Path) -> Path:
    relative = path.removeprefix(PROJECT).lstrip("/")
    for project in _candidates(folder.resolve()):
        if os.path.exists(project / relative):
            return project / relative
    raise Invalid(
        f"{relative} is neither in a folder above this file nor in the working directory. "
        "Keep the file in the agent's project, or run it from there."
    )


def _candidates(folder: Path) -> Iterator[Path]:
    with suppress(OSError, ValueError, TypeError):
        yield folder / json.loads((folder.parent / ORIGIN).read_bytes())
    above = (folder, *folder.parents)
    yield from filter(_is_marked, above)
    yield Path.cwd()
    yield from above
