"""Starts a database server for one run: from local binaries, else in a container."""

from __future__ import annotations

import glob
import os
import re
import shutil
import signal
import sys
from contextlib import ExitStack
from pathlib import Path

from graphchaos.common.errors import UsageError
from graphchaos.common.extras import install_extra
from graphchaos.processes import container
from graphchaos.processes.temporary_server import TemporaryServer

POSTGRES_IMAGE = "postgres:17.6-alpine"
REDIS_IMAGE = "redis:8.2.2-alpine"
POSTGRES_USER = "graphchaos"
REDIS_DATABASES = 1024
# Where Debian, Red Hat, Homebrew and Postgres.app keep the server, off PATH.
_POSTGRES_FOLDERS = (
    "/usr/lib/postgresql/*/bin",
    "/usr/pgsql-*/bin",
    "/opt/homebrew/opt/postgresql*/bin",
    "/usr/local/opt/postgresql*/bin",
    "/Applications/Postgres.app/Contents/Versions/*/bin",
)
# We kill the agent and never the server, so nothing has to reach the disk.
_POSTGRES_SETTINGS = (
    "fsync=off",
    "synchronous_commit=off",
    "full_page_writes=off",
    "autovacuum=off",
    "wal_level=minimal",
    "max_wal_senders=0",
    "max_connections=500",
    "shared_buffers=32MB",
    "log_checkpoints=off",
)


def postgres(stack: ExitStack) -> TemporaryServer:
    server = TemporaryServer("Postgres", stack)
    advice = "Set CHAOS_POSTGRES_URL to a running server, or install Postgres or Docker."
    image = os.environ.get("CHAOS_POSTGRES_IMAGE")
    settings = [f"--{setting}" for setting in _POSTGRES_SETTINGS]
    if not image and (binaries := postgres_binaries()):
        (server.folder / "password").write_text(server.password)
        boot = Path(__file__).with_name("postgres_boot.py")
        settings += [f"--listen_addresses={server.host}", f"--port={server.port}"]
        argv = [sys.executable, "-I", "-S", boot, binaries, server.folder, POSTGRES_USER, *settings]
        # Killed outright, it would leave its shared memory behind.
        server.start(list(map(str, argv)), stop_with=signal.SIGINT, advice=advice)
    else:
        _require_containers(server, advice)
        env = {"POSTGRES_USER": POSTGRES_USER, "POSTGRES_PASSWORD": server.password}
        command = ["postgres", *settings]
        container.start(server, image or POSTGRES_IMAGE, command, port=5432, env=env, advice=advice)
    return server


def postgres_binaries() -> Path | None:
    """The folder of the server on PATH, else of the newest one."""
    off_path = [folder for pattern in _POSTGRES_FOLDERS for folder in glob.glob(pattern)]
    off_path.sort(key=lambda folder: list(map(int, re.findall(r"\d+", folder))), reverse=True)
    for folder in (*os.get_exec_path(), *off_path):
        if all(shutil.which(name, path=folder) for name in ("initdb", "postgres")):
            return Path(folder).absolute()
    return None


def redis(kind: str, stack: ExitStack, advice: str = "") -> TemporaryServer:
    server = TemporaryServer("Redis", stack)
    advice = (
        advice or "Set CHAOS_REDIS_URL to a running server, or install Redis, Valkey or Docker."
    )
    image = os.environ.get("CHAOS_REDIS_IMAGE")
    settings = ["--save", "", "--databases", str(REDIS_DATABASES)]
    binary = next(filter(None, map(shutil.which, (f"{kind}-server", "redis-server"))), None)
    if not image and (binary := binary or shutil.which("valkey-server")):
        file = server.folder / "redis.conf"
        file.write_text(f"requirepass {server.password}\n")
        settings += ["--bind", server.host, "--port", str(server.port), "--dir", str(server.folder)]
        server.start([binary, str(file), *settings], advice=advice)
    else:
        _require_containers(server, advice)
        command = [*settings, "--requirepass", server.password]
        container.start(server, image or REDIS_IMAGE, command, port=6379, advice=advice)
    return server


def _require_containers(server: TemporaryServer, advice: str) -> None:
    if not container.is_available():
        raise UsageError(
            f"there is no {server.name} here. {advice} Docker needs {install_extra('docker')}."
        )
