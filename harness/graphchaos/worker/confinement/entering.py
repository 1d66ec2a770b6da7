"""Confines a process, before any of the agent's code is loaded.

Imports only the standard library: `boot/sitecustomize.py` loads it into other interpreters.
"""

from __future__ import annotations

import socket
from contextlib import suppress
from typing import Any

from graphchaos.confines import Confines
from graphchaos.worker.confinement import hooks, imports, kernel, native_clients


def enter(limits: Confines) -> None:
    if limits.level != "python":
        kernel.enter(limits)
    enter_as_a_child(limits)


def enter_as_a_child(limits: Confines) -> None:
    """At the kernel's levels, it is held already."""
    if limits.level == "python":
        _hook(limits)
    else:
        _note_lookups(limits.lookups)
    imports.install(limits)


def enter_for_import(limits: Confines) -> None:
    """For a template, which reads the project itself. The kernel confines only this thread."""
    (_hook if limits.level == "python" else kernel.enter)(limits)
    imports.cache_bytecode(limits)


def _hook(limits: Confines) -> None:
    hooks.install(limits)
    native_clients.install()


def _note_lookups(file: str) -> None:
    """The supervisor sees only addresses, and `allow` may hold a pattern of names."""
    real = socket.getaddrinfo
    noted: set[str] = set()

    def getaddrinfo(host: Any, *args: Any, **kwargs: Any) -> Any:
        found = real(host, *args, **kwargs)
        name = host.decode() if isinstance(host, bytes) else host
        if lines := {f"{name} {each[4][0]}\n" for each in found if each[4][0] != name} - noted:
            with suppress(OSError), open(file, "a") as log:
                log.writelines(lines)
            noted.update(lines)
        return found

    socket.getaddrinfo = getaddrinfo
