import asyncio
import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest

from graphchaos.common.errors import HarnessError
from graphchaos.databases import Databases
from graphchaos.network.docker import DockerToxiproxy

pytestmark = pytest.mark.agent

HARNESS = """
import asyncio, json, sys
from graphchaos.databases import Databases

async def main():
    databases = Databases()
    await databases.prepare("postgres")
    await databases.prepare("valkey")
    async with databases.lease("postgres", "t") as one, databases.lease("valkey", "t") as other:
        print(json.dumps([one.port, other.port]), flush=True)
        sys.stdin.read()
    await databases.close()

asyncio.run(main())
"""


def start(stack):
    command = [sys.executable, "-c", HARNESS]
    return stack.enter_context(
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    )


def belongings(harness):
    """Its processes, and the folders that their guards hold."""
    guards = psutil.Process(harness.pid).children()
    folders = [Path(part) for guard in guards for part in guard.cmdline()]
    folders = {folder for folder in folders if folder.name.startswith("graphchaos-server-")}
    return psutil.Process(harness.pid).children(recursive=True), folders


def survivors(processes):
    def lives(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    for _ in range(600):
        if not (processes := list(filter(lives, psutil.wait_procs(processes, timeout=0.1)[1]))):
            break
    return processes


def test_two_runs_do_not_meet_and_leave_nothing_even_when_killed():
    with ExitStack() as stack:
        killed, spared = start(stack), start(stack)
        ports = [port for run in (killed, spared) for port in json.loads(run.stdout.readline())]
        assert len(set(ports)) == 4
        left = {run: belongings(run) for run in (killed, spared)}
        listening = {
            (c.laddr.ip, c.laddr.port)
            for c in psutil.net_connections("tcp")
            if c.status == "LISTEN" and c.laddr.port in ports
        }
        assert listening == {("127.0.0.1", port) for port in ports}

        for run, code in ((killed, -signal.SIGKILL), (spared, 0)):
            processes, folders = left[run]
            assert [folder.exists() for folder in folders] == [True, True]
            run.kill() if code else run.stdin.close()
            assert run.wait(60) == code
            assert survivors(processes) == []
            assert not any(folder.exists() for folder in folders)


async def test_a_server_that_does_not_start_says_why(monkeypatch, tmp_path):
    broken = tmp_path / "valkey-server"
    broken.write_text("#!/bin/sh\necho 'out of memory'\n")
    broken.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))

    with pytest.raises(HarnessError, match="Redis did not start: out of memory"):
        await Databases().prepare("valkey")


async def test_an_interrupt_does_not_wait_for_a_slow_start(monkeypatch, tmp_path):
    slow, said = tmp_path / "valkey-server", tmp_path / "pid"
    os.mkfifo(said)
    slow.write_text(f'#!/bin/sh\necho $$ > "{said}"\nexec sleep 600\n')
    slow.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    preparing = asyncio.ensure_future(Databases().prepare("valkey"))
    server = psutil.Process(int(await asyncio.to_thread(said.read_text)))

    preparing.cancel()

    with pytest.raises(asyncio.CancelledError):
        await preparing
    assert not server.is_running()


def test_the_docker_network_with_no_engine(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))  # testcontainers prefers its file to DOCKER_HOST.
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/no.sock")

    with pytest.raises(HarnessError, match=r"(?s)no Docker engine answers.*--network auto"):
        DockerToxiproxy()
