"""Passes the seal on to the programs that the agent starts."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import Any

from graphchaos.formats.hosts import names_a_proxy
from graphchaos.worker.base import patches
from graphchaos.worker.confinement.seal import VARIABLE, Seal

_BOOT = os.path.join(os.path.dirname(os.path.abspath(__file__)), "boot")
# The functions that start a program → the place of `env` among their arguments.
_STARTERS = {
    "subprocess:Popen._execute_child": 7,
    "os:execve": 2,
    "os:posix_spawn": 2,
    "os:posix_spawnp": 2,
}


def install(seal: Seal) -> None:
    _keep_variables(seal)
    for name, place in _STARTERS.items():
        patches.wrap(name, functools.partial(_sealing, seal, place))


def _with_boot(search: str) -> str:
    return os.pathsep.join([_BOOT, *(e for e in search.split(os.pathsep) if e and e != _BOOT)])


def _keep_variables(seal: Seal) -> None:
    """Whatever the agent does to `os.environ`, what its children inherit still seals them."""

    def putenv(name: Any, value: Any, /) -> None:
        is_search = os.fsdecode(name) == "PYTHONPATH" and seal.settings_file
        put(name, _with_boot(os.fsdecode(value)) if is_search else value)

    def unsetenv(name: Any, /) -> None:
        kept = {"PYTHONPATH": _BOOT, VARIABLE: seal.settings_file}
        if seal.settings_file and (value := kept.get(os.fsdecode(name))):
            put(name, value)
        else:
            unset(name)

    put, unset = patches.patch("os:putenv", putenv), patches.patch("os:unsetenv", unsetenv)


def _sealing(seal: Seal, place: int, real: Callable[..., Any]) -> Callable[..., Any]:
    """A child is sealed even when it is given an environment of its own, as MCP servers are."""

    def sealed(env: Any) -> Any:
        if not seal.settings_file:
            return env
        given = os.environ if env is None else env
        texts = {os.fsdecode(name): os.fsdecode(value) for name, value in given.items()}
        search = _with_boot(texts.get("PYTHONPATH", ""))
        if not names_a_proxy(texts):
            texts |= seal.proxy_variables
        return texts | {"PYTHONPATH": search, VARIABLE: seal.settings_file}

    def start(*args: Any, **kwargs: Any) -> Any:
        if len(args) > place:
            args = (*args[:place], sealed(args[place]), *args[place + 1 :])
        elif "env" in kwargs:
            kwargs["env"] = sealed(kwargs["env"])
        return real(*args, **kwargs)

    return start
