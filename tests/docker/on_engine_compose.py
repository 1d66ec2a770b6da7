import json
import os
import shlex
import shutil
import subprocess
import uuid

import httpx
import pytest

from support import REPO

PORTS = ("CHAOS_TOXIPROXY_PORT", "CHAOS_FAKES_PORTS", "CHAOS_POSTGRES_PORT", "CHAOS_REDIS_PORT")


class Compose:
    """The project's own file, under a name and on ports that meet nobody else's."""

    def __init__(self, project):
        self.project = project
        self.name = f"graphchaos-{uuid.uuid4().hex[:8]}"

    def __call__(self, *arguments):
        program = shlex.split(os.environ.get("COMPOSE", "docker compose"))
        done = subprocess.run(
            [*program, "-f", REPO / "docker-compose.chaos.yml", "-p", self.name, *arguments],
            env=os.environ | dict.fromkeys(PORTS, "") | {"CHAOS_PROJECT": str(self.project)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=900,
        )
        assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
        return done.stdout

    def url(self, port):
        return f"http://{self('port', 'toxiproxy', str(port)).strip()}"


@pytest.fixture(scope="module")
def compose(tmp_path_factory):
    project = tmp_path_factory.mktemp("project")
    shutil.copytree(REPO / "scenarios", project / "scenarios")
    if os.getuid() == 0:
        os.chown(project, 4711, 4711)
    compose = Compose(project)
    yield compose
    compose("--profile=run", "down", "--volumes", "--rmi=local")
    left = ["docker", "ps", "--all", "--quiet", f"--filter=name={compose.name}"]
    assert subprocess.check_output(left, text=True) == ""


def test_one_command_does_the_main_job(compose, verdicts, local_verdicts):
    compose("run", "--rm", "chaos")

    [file] = compose.project.glob("chaos-runs/*/results.json")
    results = json.loads(file.read_text())
    assert results["network"] == "toxiproxy"
    assert verdicts(results) == {
        id: trial for id, trial in local_verdicts.items() if trial["scenario"] == "rate_limit_all"
    }
    assert file.stat().st_uid == compose.project.stat().st_uid


def test_its_databases_give_the_local_verdicts(compose, scenarios, verdicts, local_verdicts):
    compose("run", "--rm", "chaos", "run", *scenarios[1:], "--durability=sync", "--out=servers")

    results = json.loads((compose.project / "servers/results.json").read_text())
    assert verdicts(results) == {
        id: trial
        for id, trial in local_verdicts.items()
        if trial["scenario"] != "rate_limit_all" and trial["durability"] == "sync"
    }


def test_up_serves_the_fakes_behind_toxiproxy_on_loopback(compose):
    compose("up", "--wait")

    services = [json.loads(line) for line in compose("ps", "--format=json").splitlines()]
    assert {s["Service"]: s["Health"] for s in services} == dict.fromkeys(
        ("toxiproxy", "fakes", "postgres", "redis"), "healthy"
    )
    published = [p for s in services for p in s["Publishers"] or () if p["PublishedPort"]]
    assert [p["URL"] for p in published] == ["127.0.0.1"] * 10

    charge = {"amount": 4200, "currency": "usd", "source": "tok_visa"}
    with httpx.Client(trust_env=False) as client:
        charges = f"{compose.url(8604)}/v1/charges"
        assert client.post(charges, data=charge).json()["amount"] == 4200
        toxics = f"{compose.url(8474)}/proxies/payments/toxics"
        client.post(toxics, json={"type": "reset_peer"}).raise_for_status()
        with pytest.raises(httpx.TransportError):
            client.post(charges, data=charge)
