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

from graphchaos.formats.confines import Confines, is_within, rebased
from graphchaos.worker.base import patches
from graphchaos.worker.confinement.seal import Seal

_LOADER = "importlib.machinery:SourceFileLoader"


def from_the_copy(limits: Confines) -> None:
    if limits.workplace == limits.root:
        return
    # An editable install has put the project itself on the path.
    sys.path[:] = map(limits.moved, sys.path)

    def get_users_code(loader: SourceFileLoader, name: str) -> Any:
        code = get_code(loader, name)
        if code and is_within(code.co_filename, limits.top):
            file = rebased(code.co_filename, limits.top, "")
            _imp._fix_co_filename(code, file)  # type: ignore[attr-defined]
        return code

    get_code = patches.patch(f"{_LOADER}.get_code", get_users_code)


@functools.cache
def cache_bytecode(seal: Seal) -> None:
    """`__pycache__` cannot be written, and compiling in every process would be slow."""

    def cached(path: str) -> str:
        limits = seal.limits
        assert limits is not None
        name = os.fsencode(rebased(path, limits.top, ""))
        return os.path.join(limits.bytecode, hashlib.sha256(name).hexdigest())

    def get(loader: SourceFileLoader, path: str) -> Any:
        if str(path).endswith(".pyc"):
            with suppress(OSError):
                return get_data(loader, cached(str(path)))
        return get_data(loader, path)

    def put(loader: SourceFileLoader, path: str, data: bytes, **options: Any) -> None:
        set_data(loader, cached(path), data, **options)

    get_data = patches.patch(f"{_LOADER}.get_data", get)
    set_data = patches.patch(f"{_LOADER}.set_data", put)
