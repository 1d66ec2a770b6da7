"""The one way in which we replace a name in another's code. A name that has moved is loud.

A name is written `module:attribute`, and must be in `patch_table.py`.
"""

from __future__ import annotations

import fnmatch
import functools
import importlib
import importlib.util
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ClassMethodDescriptorType, FunctionType, ModuleType
from typing import Any, NamedTuple

from graphchaos.worker.base.patch_table import SINCE, TABLE


class MovedTargetError(RuntimeError):
    """It is no `ImportError`, which the agent's own code might catch."""


class PatchTarget(NamedTuple):
    library: str
    purpose: str
    is_optional: bool


TARGETS = {
    f"{owner}{'.' if ':' in owner else ':'}{attribute.rstrip('?')}": PatchTarget(
        library, purpose, attribute.endswith("?")
    )
    for library, rows in TABLE.items()
    for owner, attributes, purpose in rows
    for attribute in attributes.split()
}


def locate(name: str) -> tuple[Any, str]:
    """Returns the module or class that has the target, and the attribute's name."""
    purpose = TARGETS[name].purpose
    module, _, path = name.partition(":")
    *outer, attribute = path.split(".")
    try:
        owner = functools.reduce(getattr, outer, importlib.import_module(module))
        if "*" in attribute:
            attribute = fnmatch.filter(dir(owner), attribute)[0]
        getattr(owner, attribute)
    except (ImportError, AttributeError, IndexError) as error:
        cause = f" ({error})" if isinstance(error, ImportError) else ""
        message = f"{name} is gone{cause}, and graphchaos needs it to {purpose}"
        raise MovedTargetError(message) from None
    return owner, attribute


def require(library: str) -> None:
    """Raises unless every name that we need of this library is there."""
    for name, target in TARGETS.items():
        if target.library == library:
            try:
                locate(name)
            except MovedTargetError:
                if not target.is_optional and not _is_too_old_for(name):
                    raise


def _is_too_old_for(name: str) -> bool:
    if name not in SINCE:
        return False
    from importlib.metadata import version  # It is slow to import.

    numbers = re.findall(r"\d+", version(TARGETS[name].library))
    return tuple(map(int, numbers[:3])) < SINCE[name]


def original(name: str) -> Any:
    """Returns what has that name now. A class method comes unbound."""
    found = getattr(*locate(name))
    return getattr(found, "__func__", found) if _is_class_method(*locate(name)) else found


def patch(name: str, replacement: Any) -> Any:
    """Returns what it has replaced."""
    (owner, attribute), real = locate(name), original(name)
    if _is_class_method(owner, attribute):
        replacement = classmethod(replacement)
    elif isinstance(owner, ModuleType) and _is_function(replacement) and not _is_function(real):
        replacement = _Builtin(functools.update_wrapper(replacement, real))
        replacement.__module__, replacement.__qualname__ = owner.__name__, attribute
        for supported in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            if real in supported:
                supported.add(replacement)
    setattr(owner, attribute, replacement)
    return real


def wrap(name: str, make_replacement: Callable[[Any], Any]) -> None:
    """Patches it with a function that is made from it, unless this system has no such name."""
    try:
        real = original(name)
    except MovedTargetError:
        if not TARGETS[name].is_optional:
            raise
    else:
        patch(name, make_replacement(real))


@contextmanager
def wrapped(name: str, make_replacement: Callable[[Any], Any]) -> Iterator[None]:
    """Wraps it for a while. The wrapper stays if another has been put over it meanwhile."""
    owner, attribute = locate(name)
    real = vars(owner)[attribute]
    wrap(name, make_replacement)
    ours = vars(owner)[attribute]
    try:
        yield
    finally:
        if vars(owner)[attribute] is ours:
            setattr(owner, attribute, real)


def _is_function(value: Any) -> bool:
    return type(value) is FunctionType


def _is_class_method(owner: Any, attribute: str) -> bool:
    found = (vars(k)[attribute] for k in getattr(owner, "__mro__", ()) if attribute in vars(k))
    is_class = isinstance(owner, type)
    return is_class and isinstance(next(found, None), classmethod | ClassMethodDescriptorType)


class _Builtin(staticmethod):  # type: ignore[type-arg]
    """Like a builtin, it takes no `self` when a class stores it, and it is pickled by its name."""

    def __reduce__(self) -> str:
        return self.__qualname__


def when_imported(library: str, install: Callable[[], None]) -> None:
    """Waits for the agent to import a library, so that an agent without it pays nothing."""
    if library in sys.modules:
        install()
    else:
        sys.meta_path.insert(0, _ImportWatcher(library, install))


class _ImportWatcher:
    def __init__(self, library: str, install: Callable[[], None]) -> None:
        self._library, self._install = library, install
        self._is_finding = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != self._library or self._is_finding:
            return None
        self._is_finding = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._is_finding = False
        if spec is not None and spec.loader is not None:
            run = spec.loader.exec_module

            def exec_module(module: ModuleType) -> None:
                run(module)
                if module.__name__ == name:  # A zip file's modules share one loader.
                    self._install()

            spec.loader.exec_module = exec_module
        return spec
