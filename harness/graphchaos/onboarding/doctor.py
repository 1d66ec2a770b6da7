"""`chaos doctor`: what this machine has, and how to get the rest."""

from __future__ import annotations

import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from importlib.metadata import PackageNotFoundError, version
from typing import Literal, NamedTuple

from graphchaos.common.errors import HarnessError, UsageError
from graphchaos.common.extras import install_extra
from graphchaos.databases.local_servers import postgres_binaries
from graphchaos.network import SERVER, open_network
from graphchaos.network.base import GET_TOXIPROXY
from graphchaos.processes import interpreter
from graphchaos.trial.confinement import levels

_PROBE_TIMEOUT_S = 120
_EXTRAS = {
    "postgres": "langgraph-checkpoint-postgres",
    "redis": "langgraph-checkpoint-redis",
    "valkey": "langgraph-checkpoint-aws",
    "docker": "testcontainers",
    "cluster": "distributed",
}


class Diagnosis(NamedTuple):
    # What is missing is optional. What is broken would stop a run.
    state: Literal["ok", "missing", "broken"]
    name: str
    detail: str


def examine(python: str | None = None) -> Iterator[Diagnosis]:
    found = interpreter.examine(python, "--python") if python else None
    number = found.version if found else platform.python_version()
    yield Diagnosis("ok", "Python", f"{number} at {found.executable if found else sys.executable}")
    yield _langgraph(interpreter.guest(python))
    yield _toxiproxy()
    yield _confinement()
    yield _server("postgres", "CHAOS_POSTGRES_URL", postgres_binaries())
    key_value = shutil.which("redis-server") or shutil.which("valkey-server")
    yield _server("redis", "CHAOS_REDIS_URL", key_value, "; it needs the JSON and search modules")
    yield _server("valkey", "CHAOS_REDIS_URL", shutil.which("valkey-server") or key_value)
    yield from _data_kinds(key_value)
    yield _extra("docker", "--network docker (the engine is not tried)")
    yield _extra("cluster", "--cluster")


def _version(distribution: str) -> str | None:
    try:
        return version(distribution)
    except PackageNotFoundError:
        return None


def _langgraph(python: interpreter.Interpreter | None) -> Diagnosis:
    found = python.langgraph if python else _version("langgraph")
    if found is None:
        return Diagnosis("broken", "LangGraph", "Install graphchaos again, with its dependencies.")
    try:
        with tempfile.TemporaryDirectory(prefix="graphchaos-") as scratch:
            probe = interpreter.module_argv(python, "graphchaos.worker.fit", scratch)
            done = subprocess.run(probe, capture_output=True, text=True, timeout=_PROBE_TIMEOUT_S)
    except subprocess.TimeoutExpired:
        return Diagnosis("broken", "LangGraph", f"{found} did not load in {_PROBE_TIMEOUT_S} s")
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2]
        return Diagnosis("broken", "LangGraph", f"{found} does not fit this graphchaos: {cause}")
    return Diagnosis("ok", "LangGraph", found)


def _toxiproxy() -> Diagnosis:
    try:
        network = open_network("auto")
    except (UsageError, HarnessError) as error:
        return Diagnosis("broken", "Toxiproxy", str(error))
    network.close()
    if not network.takes_link_faults:
        return Diagnosis("missing", "Toxiproxy", f"Only link faults need it. {GET_TOXIPROXY}")
    where = "TOXIPROXY_URL" if os.environ.get("TOXIPROXY_URL") else shutil.which(SERVER)
    return Diagnosis("ok", "Toxiproxy", f"{where} answers")


def _confinement() -> Diagnosis:
    try:
        level = levels.strongest()
    except UsageError as error:
        return Diagnosis("broken", "confinement", str(error))
    if level != "python":
        return Diagnosis("ok", "confinement", level)
    why = levels.obstacle("landlock") or f"{levels.VARIABLE} says so"
    detail = f"python only ({why}). The agent can run no native client, and no program but Python."
    return Diagnosis("missing", "confinement", detail)


def _extra(extra: str, use: str) -> Diagnosis:
    if found := _version(_EXTRAS[extra]):
        return Diagnosis("ok", extra, f"{_EXTRAS[extra]} {found}, for {use}")
    return Diagnosis("missing", extra, f"For {use}: {install_extra(extra)}")


def _data_kinds(redis_binary: str | None) -> Iterator[Diagnosis]:
    """They need no saver, and `kind: redis` never uses the user's server."""
    named = os.environ.get("CHAOS_POSTGRES_URL") and "the server in CHAOS_POSTGRES_URL (not tried)"
    yield _data_server("kind: postgres", named or postgres_binaries())
    yield _data_server("kind: redis", redis_binary)


def _data_server(name: str, where: object) -> Diagnosis:
    if where:
        return Diagnosis("ok", name, str(where))
    return Diagnosis("missing", name, "Install its server, or run Docker with the docker extra.")


def _server(kind: str, variable: str, binary: object, caveat: str = "") -> Diagnosis:
    client = _extra(kind, f"checkpointer: {kind}")
    if client.state != "ok":
        return client
    if os.environ.get(variable) or binary:
        where = f"the server in {variable} (not tried)" if os.environ.get(variable) else binary
        return Diagnosis("ok", kind, f"{where}{caveat}")
    advice = f"install its server, set {variable}, or run Docker with the docker extra"
    return Diagnosis("missing", kind, f"For checkpointer: {kind}, {advice}.")
