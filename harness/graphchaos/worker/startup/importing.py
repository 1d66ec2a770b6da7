"""Imports the user's code as their own program would."""

from __future__ import annotations

import importlib
import importlib.util
import re
import sys
import traceback
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from graphchaos.worker.base.context import OURS, is_users
from graphchaos.worker.startup import preload

_MACHINERY = (OURS, "<frozen", "<graphchaos>", importlib.__file__)
_IMPORTS_A_SIBLING = re.compile(rb"^from \.", re.MULTILINE)
_PLACED: dict[Path, Path] = {}  # What lies in a folder that we added to the path → its base.
_REPLACED: list[ModuleType] = []  # Our own `__main__`, whose code is still running.


class LoadError(Exception):
    """The scenario does not fit the agent. The message is all that the user needs."""


def import_reference(reference: str) -> tuple[Any, str]:
    """The object that holds `file.py:a.b` or `module:a.b`, and the attribute's name."""
    where, _, name = reference.rpartition(":")
    return look_up(import_place(where), where, name)


def import_place(where: str) -> ModuleType:
    if sys.argv[0].endswith(".py"):
        _place(Path(sys.argv[0]))  # The graph's file: what it can import, any reference can.
    return _import_file(Path(where)) if where.endswith(".py") else importlib.import_module(where)


def look_up(owner: Any, where: str, name: str) -> tuple[Any, str]:
    """A step such as `Service()` is called, with no arguments."""
    *steps, last = name.split(".")
    for step in steps:
        owner = _take_step(owner, where, step)
    _take_step(owner, where, last.removesuffix("()"))
    return owner, last


def resolve(module: ModuleType, where: str, name: str) -> Any:
    owner, last = look_up(module, where, name)
    return _take_step(owner, where, last)


def _take_step(owner: Any, where: str, step: str) -> Any:
    if not hasattr(owner, name := step.removesuffix("()")):
        from graphchaos.formats.values import suggest

        public = [known for known in dir(owner) if not known.startswith("_")]
        raise LoadError(f"{where} has no '{name}'. {suggest(name, public)}")
    return getattr(owner, name) if name == step else getattr(owner, name)()


def run_as_main(file: Path) -> None:
    """As `python FILE` would, or `python -m` if the file lies in a package."""
    package = file.relative_to(_place(file)).parent.parts
    if str(file.parent) not in sys.path:
        sys.path.insert(0 if not package else len(sys.path), str(file.parent))
    loader = SourceFileLoader("__main__", str(file))
    main = ModuleType("__main__")
    vars(main).update(__file__=str(file), __loader__=loader, __package__=".".join(package))
    _REPLACED.append(sys.modules["__main__"])
    sys.modules["__main__"] = main
    code: Any = loader.get_code("__main__")
    exec(code, vars(main))


def _place(file: Path) -> Path:
    """The folder that the file's dotted name starts from. Its siblings become importable."""
    top = file
    while (top.parent / "__init__.py").is_file():
        top = top.parent
    search = [Path(entry) for entry in sys.path if entry]
    if top == file and top.parent.parent in search and _IMPORTS_A_SIBLING.search(file.read_bytes()):
        return top.parent.parent  # Its folder is a package, though it has no __init__.py.
    if top.parent in search:
        return _PLACED.get(top, top.parent)
    # Folders with no __init__.py lie between: they are a namespace package, or only folders.
    above = [folder for folder in search if folder in top.parents]
    base = max(above, key=lambda folder: len(folder.parts), default=top.parent)
    if top != file and not _is_namespace(base, top):
        base = top.parent
    sys.path.insert(0 if base == top.parent else len(sys.path), str(top.parent))
    _PLACED.update(dict.fromkeys(top.parent.iterdir(), base))
    return base


def _is_namespace(base: Path, package: Path) -> bool:
    """Whether the package's own code uses the folder above it as a part of its name."""
    first = re.escape(package.relative_to(base).parts[0]).encode()
    use = re.compile(rb"^\s*(from \.\.|(from|import) " + first + rb"\.)", re.MULTILINE)
    return any(use.search(file.read_bytes()) for file in package.glob("*.py"))


def _import_file(file: Path) -> ModuleType:
    """Under its package name, so that relative imports work and it is not run a second time."""
    base = _place(file)
    for module in preload.imported_since().values():
        if type(module) is ModuleType and vars(module).get("__file__") == str(file):
            return module
    parts = file.relative_to(base).with_suffix("").parts
    parts = parts[:-1] if parts[-1] == "__init__" else parts
    if not all(part.isidentifier() for part in parts):
        parts, base = (file.stem,), file.parent
    if parts[0].isidentifier() and _leads_to(parts, base):
        module = importlib.import_module(".".join(parts))
        if file.stem.isidentifier() and _leads_to((file.stem,), file.parent):
            sys.modules.setdefault(file.stem, module)  # The name that a sibling may know it by.
        return module
    # Its name is not importable, or is taken by another module.
    name = f"agent_{file.stem.replace('.', '_')}"
    while name in sys.modules:
        name += "_"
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
        frames = [f for f in link.stack if not f.filename.startswith(_MACHINERY)]
        own = [index for index, frame in enumerate(frames) if is_users(frame.filename)]
        if own and source is None:
            source = f"{frames[own[-1]].filename}:{frames[own[-1]].lineno}"
        link.stack[:] = frames[own[0] :] if own else frames[-1:]
        pending += filter(None, (link.__cause__, link.__context__, *(link.exceptions or ())))
    return "".join(report.format()), source
