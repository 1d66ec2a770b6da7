"""Loads a file of the user's, and the modules beside it, apart from every other such file.

Checks run on threads of one process, so they cannot take turns with `sys.path`, or share a name
in `sys.modules`. Each loading gets a package of its own, and its `import` statements look there.
"""

from __future__ import annotations

import builtins
import hashlib
import importlib.util
import itertools
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

_PREFIX = "_graphchaos_file_"
_numbers = itertools.count(1)


@contextmanager
def loaded(file: str) -> Iterator[ModuleType]:
    package = f"{_PREFIX}{next(_numbers)}"
    try:
        yield _load(file, package)
    finally:
        _forget(package)


def load_for_good(file: str) -> ModuleType:
    """Under a name that another process would give it too, so that its classes can be pickled."""
    package = _PREFIX + hashlib.sha256(file.encode() + Path(file).read_bytes()).hexdigest()[:16]
    try:
        return sys.modules.get(_name(file, package)) or _load(file, package)
    except BaseException:
        _forget(package)
        raise


def _name(file: str, package: str) -> str:
    return f"{package}.{Path(file).stem.replace('.', '_')}"


def _load(file: str, name: str) -> ModuleType:
    package = ModuleSpec(name, None, is_package=True)
    package.submodule_search_locations = [str(Path(file).parent)]
    sys.modules[name] = importlib.util.module_from_spec(package)
    loader = _Loader(_name(file, name), file)
    spec = ModuleSpec(loader.name, loader, origin=file)
    spec.has_location = True
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module


def _forget(package: str) -> None:
    for name in sys.modules.copy():
        if name.partition(".")[0] == package:
            del sys.modules[name]


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        """From the source, so that no bytecode is left in the user's folder."""
        return self.source_to_code(self.get_data(self.path), self.path)

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
        super().exec_module(module)

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        package, top = self.name.partition(".")[0], name.partition(".")[0]
        if level or not _is_neighbour(top, sys.modules.get(package)):
            return builtins.__import__(name, globals, locals, fromlist, level)
        module = builtins.__import__(f"{package}.{name}", globals, locals, fromlist)
        return module if fromlist else sys.modules[f"{package}.{top}"]


def _is_neighbour(name: str, package: ModuleType | None) -> bool:
    if package is None or name in sys.stdlib_module_names:
        return False
    beside = PathFinder.find_spec(name, package.__path__)
    if beside is None:
        return False
    if beside.origin is None:  # A plain folder gives way to a real module, as it does in Python.
        elsewhere = name in sys.modules or importlib.util.find_spec(name)
        return not elsewhere
    # A program that has imported this very file, as a test may have, shares it with the check.
    known = getattr(sys.modules.get(name), "__file__", None)
    return known is None or Path(known).resolve() != Path(beside.origin).resolve()


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if path and name.startswith(_PREFIX) else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path)
        return spec


sys.meta_path.insert(0, _Finder())
