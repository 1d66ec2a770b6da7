"""Imports the agent from its copy, under the file names that the user knows."""

from __future__ import annotations

import _imp
import functools
import hashlib
import os
import sys
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from typing import Any

from graphchaos.confines import Confines, is_within, rebased

_in_force: list[Confines] = []


def install(limits: Confines) -> None:
    cache_bytecode(limits)
    if limits.workplace == limits.root:
        return
    # An editable install has put the project itself on the path.
    sys.path[:] = map(limits.moved, sys.path)
    get_code = SourceFileLoader.get_code

    def get_users_code(loader: SourceFileLoader, name: str) -> Any:
        code = get_code(loader, name)
        if code and is_within(code.co_filename, limits.top):
            file = rebased(code.co_filename, limits.top, "")
            _imp._fix_co_filename(code, file)  # type: ignore[attr-defined]
        return code

    SourceFileLoader.get_code = get_users_code  # type: ignore[method-assign,assignment]


def cache_bytecode(limits: Confines) -> None:
    """`__pycache__` cannot be written, and compiling in every process would be slow."""
    _in_force[:] = [limits]
    _cache_bytecode()


@functools.cache
def _cache_bytecode() -> None:
    get_data, set_data = SourceFileLoader.get_data, SourceFileLoader.set_data

    def cached(path: str) -> str:
        limits = _in_force[0]
        name = os.fsencode(rebased(path, limits.top, ""))
        return os.path.join(limits.bytecode, hashlib.sha256(name).hexdigest())

    def get(loader: SourceFileLoader, path: str) -> bytes:
        if str(path).endswith(".pyc"):
            with suppress(OSError):
                return get_data(loader, cached(str(path)))
        return get_data(loader, path)

    def put(loader: SourceFileLoader, path: str, data: bytes, **options: Any) -> None:
        set_data(loader, cached(path), data, **options)

    SourceFileLoader.get_data, SourceFileLoader.set_data = get, put  # type: ignore[method-assign,assignment]
