"""Runs a container as a throwaway server, through testcontainers.

This file is also the program that holds the container. It runs under the guard, so the container
goes when the harness is killed, without the need for testcontainers' reaper and its image.
"""

from __future__ import annotations

import importlib.util
import json
import os
import signal
import sys
import time
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from graphchaos.processes.temporary_server import TemporaryServer

_PULL_TIMEOUT_S = 600.0


def is_available() -> bool:
    return importlib.util.find_spec("testcontainers") is not None


def start(
    server: TemporaryServer,
    image: str,
    command: Sequence[str],
    *,
    port: int | None,
    advice: str,
    env: Mapping[str, str] | None = None,
) -> None:
    """`port` is published as the server's own. With none it shares the host's network."""
    spec = {
        "image": image,
        "command": list(command),
        "env": dict(env or {}),
        "ports": {} if port is None else {port: (server.host, server.port)},
    }
    file = server.folder / "container.json"  # Not an argument: it holds the password.
    file.write_text(json.dumps(spec))
    server.start(
        [sys.executable, "-P", "-m", __name__, str(file)],
        stop_with=signal.SIGTERM,
        timeout_s=_PULL_TIMEOUT_S,
        advice=advice,
    )


def _hold(spec: dict[str, Any]) -> str:
    """Returns why the container ended by itself."""
    os.environ.setdefault("TESTCONTAINERS_RYUK_DISABLED", "true")
    from testcontainers.core.container import DockerContainer

    try:
        container = DockerContainer(spec["image"])
        engine = container.get_docker_client().client
        engine.ping()
    except Exception as error:
        return f"no Docker engine answers ({error})"
    name = f"graphchaos-{uuid.uuid4().hex}"
    container.with_name(name).with_command(spec["command"]).with_envs(**spec["env"])
    for inside, outside in spec["ports"].items():
        container.ports[inside] = tuple(outside)  # type: ignore[assignment]
    if not spec["ports"]:
        container.with_kwargs(network_mode="host")
    try:
        running = container.start().get_wrapped_container()
        while running.status not in ("exited", "dead"):
            time.sleep(0.5)
            running.reload()
        return f"{spec['image']} exited:\n{running.logs(tail=4).decode(errors='replace')}"
    except Exception as error:
        return f"{spec['image']}: {getattr(error, 'explanation', None) or error}"
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        # By name, since we may have been stopped before the engine told us its id.
        with suppress(Exception):
            engine.api.remove_container(name, v=True, force=True)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    sys.exit(_hold(json.loads(Path(sys.argv[1]).read_text())))
