"""Run by scripts/test-docker, which provides the engine. The files' names keep pytest off them."""

import os
import subprocess

import pytest

from support import REPO, Project


@pytest.fixture(scope="session", autouse=True)
def no_servers_of_the_users():
    for name in ("TOXIPROXY_URL", "CHAOS_POSTGRES_URL", "CHAOS_REDIS_URL"):
        os.environ.pop(name, None)


@pytest.fixture
def containers():
    """Lists the containers with that in their name, stopped ones too, made since the test began."""

    def named(name):
        listing = ["docker", "ps", "--all", "--format={{.Names}}", f"--filter=name={name}"]
        return set(subprocess.check_output(listing, text=True).split())

    before = named("graphchaos-")
    return lambda name="graphchaos-": named(name) - before


@pytest.fixture(scope="session")
def scenarios():
    """The main job, and one scenario for each server. That on Redis has a link fault."""
    servers = ["servers/postgres_kill.yaml", "servers/valkey_slow_link.yaml"]
    return [f"scenarios/{name}" for name in ("rate_limit_all.yaml", *servers)]


@pytest.fixture(scope="session")
def verdicts():
    def of(results):
        kept = ("scenario", "durability", "verdict", "effects", "requests", "breaker_trips")
        return {
            trial["id"]: {key: trial[key] for key in kept}
            | {"findings": [finding["check"] for finding in trial["findings"]]}
            for trial in results["trials"]
        }

    return of


@pytest.fixture(scope="session")
def local_verdicts(tmp_path_factory, scenarios, verdicts):
    """With no container involved, where this machine has the servers."""
    ran = Project(tmp_path_factory.mktemp("local")).chaos(
        "run",
        *(REPO / name for name in scenarios),
        "--network=toxiproxy",
        env={"CHAOS_POSTGRES_IMAGE": "", "CHAOS_REDIS_IMAGE": ""},
    )
    assert ran.code == 0, ran.output
    return verdicts(ran.results)
