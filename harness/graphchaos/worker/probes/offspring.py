"""Passes the seal on to the programs that the agent starts.

Imports only the standard library: `boot/sitecustomize.py` loads it into other interpreters.
"""

from __future__ import annotations

import os
import subprocess
from collections.abc import Callable
from typing import Any

from graphchaos.worker.probes import seal

_BOOT = os.path.join(os.path.dirname(os.path.abspath(__file__)), "boot")
OUR_SCRIPTS: set[str] = set()  # Shell lines that our own probes run, which need no seal.


def install() -> None:
    _keep_variables()
    # After self, args, executable, preexec_fn, close_fds, pass_fds and cwd comes env.
    places = [(subprocess.Popen, "_execute_child", 7), (os, "execve", 2)]
    for owner, name, place in (*places, (os, "posix_spawn", 2), (os, "posix_spawnp", 2)):
        if real := getattr(owner, name, None):
            setattr(owner, name, _sealing(real, place))


def _with_boot(search: str) -> str:
    return os.pathsep.join([_BOOT, *(e for e in search.split(os.pathsep) if e and e != _BOOT)])


def _keep_variables() -> None:
    """Whatever the agent does to `os.environ`, what its children inherit still seals them."""
    put, unset = os.putenv, os.unsetenv

    def putenv(name: Any, value: Any, /) -> None:
        is_search = os.fsdecode(name) == "PYTHONPATH" and seal.current.settings_file
        put(name, _with_boot(os.fsdecode(value)) if is_search else value)

    def unsetenv(name: Any, /) -> None:
        kept = {"PYTHONPATH": _BOOT, seal.VARIABLE: seal.current.settings_file}
        if seal.current.settings_file and (value := kept.get(os.fsdecode(name))):
            return put(name, value)
        return unset(name)

    os.putenv, os.unsetenv = putenv, unsetenv


def _sealing(real: Callable[..., Any], place: int) -> Callable[..., Any]:
    """A child is sealed even when it is given an environment of its own, as MCP servers are."""

    def sealed(env: Any) -> Any:
        if not seal.current.settings_file:
            return env
        given = os.environ if env is None else env
        texts = {os.fsdecode(name): os.fsdecode(value) for name, value in given.items()}
        search = _with_boot(texts.get("PYTHONPATH", ""))
        return texts | {"PYTHONPATH": search, seal.VARIABLE: seal.current.settings_file}

    def start(*args: Any, **kwargs: Any) -> Any:
        if len(args) > place:
            args = (*args[:place], sealed(args[place]), *args[place + 1 :])
        elif "env" in kwargs:
            kwargs["env"] = sealed(kwargs["env"])
        return real(*args, **kwargs)

    return start
