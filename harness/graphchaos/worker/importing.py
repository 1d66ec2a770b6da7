"""Imports the user's code as their own program would."""

from __future__ import annotations

import importlib
import importlib.util
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from graphchaos.worker.context import OURS, is_users


class LoadError(Exception):
    """The scenario does not fit the agent. The message is all that the user needs."""


def import_reference(reference: str) -> tuple[Any, str]:
    """The object that holds `file.py:a.b` or `module:a.b`, and the attribute's name."""
    where, _, name = reference.rpartition(":")
    owner: Any = (
        _import_file(Path(where)) if where.endswith(".py") else importlib.import_module(where)
    )
    *steps, last = name.split(".")
    for index, step in enumerate((*steps, last)):
        if not hasattr(owner, step):
            from graphchaos.values import suggest

            public = [known for known in dir(owner) if not known.startswith("_")]
            raise LoadError(f"{where} has no '{step}'. {suggest(step, public)}")
        if index < len(steps):
            owner = getattr(owner, step)
    return owner, last


def _import_file(file: Path) -> ModuleType:
    """Under its package name, so that relative imports work and it is not run a second time."""
    top = file
    while (top.parent / "__init__.py").is_file():
        top = top.parent
    search = [Path(entry) for entry in sys.path if entry]
    if top == file:
        # No __init__.py: a script, or part of a namespace package. Either may import a sibling.
        above = [folder for folder in search if folder in file.parents]
        base = max(above, key=lambda folder: len(folder.parts), default=file.parent)
    else:
        base = top.parent
    parts = file.relative_to(base).with_suffix("").parts
    parts = parts[:-1] if parts[-1] == "__init__" else parts
    if top.parent not in search:
        sys.path.insert(0 if base == top.parent else len(sys.path), str(top.parent))
    name = ".".join(parts)
    if all(part.isidentifier() for part in parts) and _leads_to(parts, base):
        return importlib.import_module(name)
    # Its name is not importable, or is taken by another module.
    name = f"agent_{file.stem.replace('.', '_')}"
    if name not in sys.modules:
        spec: Any = importlib.util.spec_from_file_location(name, file)
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


def _leads_to(parts: tuple[str, ...], base: Path) -> bool:
    try:
        spec = importlib.util.find_spec(parts[0])
    except ValueError:
        return False
    places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
    return any(place and Path(place).parent == base for place in places)


def users_traceback(error: BaseException) -> tuple[str, str | None]:
    """The traceback from the user's first frame on, without ours; and their innermost line."""
    report = traceback.TracebackException.from_exception(error)
    source = None
    pending = [report]
    while pending:
        link = pending.pop()
        frames = [f for f in link.stack if not f.filename.startswith((OURS, "<frozen"))]
        own = [index for index, frame in enumerate(frames) if is_users(frame.filename)]
        if own and source is None:
            source = f"{frames[own[-1]].filename}:{frames[own[-1]].lineno}"
        link.stack[:] = frames[own[0] :] if own else frames[-1:]
        pending += filter(None, (link.__cause__, link.__context__, *(link.exceptions or ())))
    return "".join(report.format()), source
