"""Confines a process, before any of the agent's code is loaded."""

from __future__ import annotations

import functools
from contextlib import suppress
from typing import Any

from graphchaos.formats.confines import Confines
from graphchaos.worker.base import patches
from graphchaos.worker.confinement import hooks, imports, kernel, native_clients
from graphchaos.worker.confinement.seal import Seal


def enter(seal: Seal, limits: Confines) -> None:
    if limits.level != "python":
        kernel.enter(limits)
    enter_as_a_child(seal, limits)


def enter_as_a_child(seal: Seal, limits: Confines) -> None:
    """At the kernel's levels, a child is already held by its parent's limits."""
    seal.limits = limits
    if limits.level == "python":
        _hook(seal)
    else:
        _note_lookups(limits.lookups)
    imports.cache_bytecode(seal)
    imports.from_the_copy(limits)


def enter_for_import(seal: Seal, limits: Confines) -> None:
    """A template reads the project itself. The kernel confines only the thread that imports."""
    seal.limits = limits
    if limits.level == "python":
        _hook(seal)
    else:
        kernel.enter(limits)
    imports.cache_bytecode(seal)


@functools.cache
def _hook(seal: Seal) -> None:
    hooks.install(seal)
    native_clients.install(seal)


def _note_lookups(file: str) -> None:
    """The supervisor sees only addresses, and `allow` may hold a pattern of names."""
    noted: set[str] = set()

    def getaddrinfo(host: Any, *args: Any, **kwargs: Any) -> Any:
        found = real(host, *args, **kwargs)
        name = host.decode() if isinstance(host, bytes) else host
        if lines := {f"{name} {each[4][0]}\n" for each in found if each[4][0] != name} - noted:
            with suppress(OSError), open(file, "a") as log:
                log.writelines(lines)
            noted.update(lines)
        return found

    real = patches.patch("socket:getaddrinfo", getaddrinfo)
