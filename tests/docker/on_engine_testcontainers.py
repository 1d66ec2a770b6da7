import os
import subprocess
import sys

import psutil
import pytest

from graphchaos.common.errors import HarnessError
from graphchaos.databases.local_servers import POSTGRES_IMAGE, REDIS_IMAGE
from graphchaos.network.docker import DockerToxiproxy
from support import REPO

HARNESS = """
import asyncio, sys
from graphchaos.databases import Databases
from graphchaos.network import open_network

network, databases = open_network("docker"), Databases()
asyncio.run(databases.prepare("valkey"))
print("up", flush=True)
sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def servers_in_containers(monkeypatch):
    for name, image in (
        ("CHAOS_POSTGRES_IMAGE", POSTGRES_IMAGE),
        ("CHAOS_REDIS_IMAGE", REDIS_IMAGE),
    ):
        monkeypatch.setenv(name, os.environ.get(name) or image)


def test_a_run_has_the_local_verdicts(project, scenarios, verdicts, local_verdicts, containers):
    ran = project.chaos("run", *(REPO / name for name in scenarios), "--network=docker")

    assert ran.code == 0, ran.output
    assert ran.results["network"] == "docker"
    assert verdicts(ran.results) == local_verdicts
    assert containers() == set()


def test_a_killed_harness_leaves_no_container(containers):
    command = [sys.executable, "-c", HARNESS]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as harness:
        assert harness.stdout.readline() == b"up\n"
        assert len(containers()) == 2
        published = "".join(
            subprocess.check_output(["docker", "port", name], text=True) for name in containers()
        )
        assert [line.split()[-1].split(":")[0] for line in published.splitlines()] == ["127.0.0.1"]
        holders = [g.children()[0] for g in psutil.Process(harness.pid).children()]

        harness.kill()

    assert psutil.wait_procs(holders, timeout=60)[1] == []
    assert containers() == set()


def test_an_image_that_cannot_be_had(monkeypatch, containers):
    monkeypatch.setenv("CHAOS_TOXIPROXY_IMAGE", "Not An Image")

    with pytest.raises(HarnessError, match=r"(?s)Not An Image.*CHAOS_TOXIPROXY_IMAGE"):
        DockerToxiproxy()
    assert containers() == set()
