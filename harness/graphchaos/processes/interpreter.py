"""The Python that runs the agent: our own, or that of the project's environment."""

from __future__ import annotations

import functools
import importlib.metadata
import importlib.util
import json
import os
import re
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from graphchaos.common.errors import UsageError

_OLDEST_PYTHON, _OLDEST_LANGGRAPH, _TOO_NEW_LANGGRAPH = (3, 11), (1, 0, 2), (2,)
_PROBE_TIMEOUT_S = 60
_GUEST = str(Path(__file__).parents[1] / "worker/startup/guest.py")
# Any Python can run this, and so be told that it is too old.
_PROBE = """
import sys
sys.path[:] = filter(None, sys.path)
import json
def installed(name):
    try:
        from importlib.metadata import version
        return version(name)
    except ImportError:
        return None
found = list(map(installed, ["langgraph", "langgraph-checkpoint", "langgraph-checkpoint-sqlite"]))
print("\\n" + json.dumps([sys.executable, sys.prefix, sys.version.split()[0]] + found))
"""


@dataclass(frozen=True)
class Interpreter:
    executable: str  # With its links kept, since they make it a virtual environment's.
    prefix: str
    version: str
    langgraph: str | None
    checkpoint: str | None
    sqlite_saver: str | None

    @property
    def is_ours(self) -> bool:
        return self.version == sys.version.split()[0] and os.path.samefile(self.prefix, sys.prefix)

    @property
    def warning(self) -> str | None:
        """If the SQLite saver that it must borrow was made for a later LangGraph."""
        if self.sqlite_saver or not self.checkpoint:
            return None
        asked = " ".join(importlib.metadata.requires("langgraph-checkpoint-sqlite") or ())
        least = re.search(r"langgraph-checkpoint[ (<0-9.,]*>=([0-9.]+)", asked)
        if least is None or _numbers(self.checkpoint) >= _numbers(least[1]):
            return None
        return (
            f"{self.prefix} has langgraph-checkpoint {self.checkpoint}, and borrows a SQLite saver "
            f"that was made for {least[1]}. To test a matching pair, add "
            "langgraph-checkpoint-sqlite to the project's development dependencies."
        )

    def activated(self, env: dict[str, str]) -> dict[str, str]:
        """So that the agent's `python` is this one too."""
        programs = [os.path.dirname(self.executable), env.get("PATH", os.defpath)]
        env = {name: value for name, value in env.items() if name != "VIRTUAL_ENV"}
        is_virtual = os.path.exists(os.path.join(self.prefix, "pyvenv.cfg"))
        virtual = {"VIRTUAL_ENV": self.prefix} if is_virtual else {}
        return env | virtual | {"PATH": os.pathsep.join(programs)}


def examine(path: str, stated: str, *, for_a_graph: bool = True) -> Interpreter:
    """`path` is an interpreter or an environment's folder. `stated` says where it was given."""
    try:
        found = _ask(path)
        if _numbers(found.version) < _OLDEST_PYTHON:
            raise UsageError(f"it is Python {found.version}, and graphchaos needs 3.11 or later")
        if for_a_graph and found.langgraph is None:
            raise UsageError(
                "LangGraph is not installed there. Install the project's dependencies, or name "
                "another environment with --python"
            )
        fits = _OLDEST_LANGGRAPH <= _numbers(found.langgraph or "") < _TOO_NEW_LANGGRAPH
        if for_a_graph and not fits:
            raise UsageError(f"it has LangGraph {found.langgraph}, and graphchaos needs >=1.0.2,<2")
    except UsageError as cause:
        _ask.cache_clear()  # A notebook may mend it, and try again.
        raise UsageError(f"{stated} {path}: {cause}.") from None
    return found


def guest(path: str | None) -> Interpreter | None:
    """None where the agent runs in our own environment."""
    found = examine(path, "python:", for_a_graph=False) if path else None
    return None if found is None or found.is_ours else found


def module_argv(python: Interpreter | None, module: str, scratch: str) -> list[str]:
    """Runs one of our modules."""
    if python is None:
        return [sys.executable, "-P", "-m", module]
    specs = map(importlib.util.find_spec, ("graphchaos", "graphchaos_fakes"))
    stdlib = os.path.dirname(sysconfig.get_path("stdlib"))
    settings = {
        "ours": [str(Path(spec.origin).parents[1]) for spec in specs if spec and spec.origin],
        "lent": [
            folder
            for folder in filter(os.path.isabs, sys.path)
            if folder.endswith("-packages") or not folder.startswith(stdlib + os.sep)
        ],
        "bytecode": os.path.join(scratch, "__pycache__"),
    }
    return [python.executable, "-B", "-P", _GUEST, json.dumps(settings), module]


@functools.cache
def _ask(path: str) -> Interpreter:
    program = os.path.join(path, "bin", "python") if os.path.isdir(path) else path
    if not os.path.exists(program):
        if os.path.islink(program):
            raise UsageError(f"it leads to {os.path.realpath(program)}, which does not exist")
        raise UsageError("it does not exist" if program == path else "it has no bin/python")
    try:
        done = subprocess.run(
            [program, "-B", "-c", _PROBE],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PROBE_TIMEOUT_S,
        )
    except OSError as error:
        raise UsageError(f"it cannot be run: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise UsageError(f"it did not answer in {_PROBE_TIMEOUT_S} s") from None
    try:
        return Interpreter(*json.loads(done.stdout.splitlines()[-1]))
    except (ValueError, TypeError, IndexError):
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2][:200].rstrip(".")
        raise UsageError(f"it is not a working Python{said and f': {said}'}") from None


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:3]))
