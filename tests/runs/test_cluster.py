"""`--cluster`, against a Dask scheduler and worker processes on loopback."""

import asyncio
import dataclasses
import pickle
import socket
import sys

import dask
import distributed
import psutil
import pytest

import graphchaos
from graphchaos.runs import cluster_worker

pytestmark = pytest.mark.usefixtures("no_report")


def local_cluster(workers):
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        asynchronous=True,
    )


@pytest.fixture
def single(shop, warm):
    scenario = shop("shop.yaml", kill_at=None)
    return scenario, graphchaos.load_run(warm.explore(scenario, "single"))


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


async def test_a_lost_worker_changes_no_verdict(project, single):
    scenario, expected = single
    out = project.root / "clustered"
    async with local_cluster(2) as cluster, asyncio.timeout(300):
        address, scheduler = cluster.scheduler_address, cluster.scheduler
        search = asyncio.create_task(
            graphchaos.aexplore(scenario, only="kill", out=out, cluster=address)
        )

        async def until(condition):
            while not condition():
                assert not search.done(), await search
                await asyncio.sleep(0.005)

        journal = out / "trials.jsonl"
        await until(lambda: journal.exists() and '"explored": true' in journal.read_text())
        nannies = list(cluster.workers.values())
        processes = [psutil.Process(nanny.pid) for nanny in nannies]
        started = [child for process in processes for child in process.children(recursive=True)]
        victim, other = (scheduler.workers[nanny.worker_address] for nanny in nannies)
        # Frozen first, so that it is sure to hold trials when it dies: unfinished, or uncollected.
        processes[0].suspend()
        try:
            await until(lambda: victim.processing and not other.processing)
            held = [task.key for task in victim.processing]
        finally:
            processes[0].kill()
        result = await search

        begun = [step.key for step in scheduler.story(*held) if step.finish == "processing"]
        assert any(begun.count(key) > 1 for key in held)
        while any(map(alive, started)):  # Neither worker keeps a process after the run.
            await asyncio.sleep(0.05)

    def judged(run):
        return [(t.id, t.verdict, t.effects, t.node_runs, t.kills) for t in run.trials]

    assert judged(result) == judged(expected)
    assert result.explorations[0].crash_map == expected.explorations[0].crash_map
    assert [cause.replays for cause in result.explorations[0].causes] == [True]
    assert all(len(result.history(trial)) for trial in result.trials)


@pytest.fixture
def impatient():
    with dask.config.set({"distributed.comm.timeouts.connect": "1s"}):
        yield


async def test_a_cluster_with_no_workers_is_not_waited_for(project, shop, impatient):
    async with local_cluster(0) as cluster:
        with pytest.raises(graphchaos.HarnessError, match=r"no workers|answered"):
            await graphchaos.arun(
                shop("shop.yaml"), out=project.root / "out", cluster=cluster.scheduler_address
            )
    assert graphchaos.load_run(project.root / "out").exit_code == 3


def test_a_scheduler_that_is_not_there(project, shop, impatient):
    with socket.socket() as ours:  # Bound, so that it is nobody else's, but not listening.
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(graphchaos.HarnessError, match=f"{address}: no Dask scheduler answered"):
            graphchaos.run(shop("shop.yaml"), out=project.root / "out", cluster=address)


def test_a_bad_address_and_a_missing_extra_are_usage_errors(project, shop, monkeypatch):
    options = {"out": project.root / "out", "cluster": "nonsense://"}
    with pytest.raises(graphchaos.UsageError, match="write tcp://HOST:PORT"):
        graphchaos.run(shop("shop.yaml"), **options)
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(graphchaos.UsageError, match="`cluster` extra"):
        graphchaos.run(shop("shop.yaml"), **options)


def test_a_worker_with_other_code_or_variables_is_refused(project, shop, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "a secret value")
    scenarios = [graphchaos.load_scenario(shop("shop.yaml", more="env: {KEY: '${env.SHOP_KEY}'}"))]
    fingerprint = cluster_worker.fingerprint(scenarios)
    order = pickle.dumps(
        cluster_worker.TrialOrder("1", scenarios, "direct", "fork", 1, fingerprint)
    )
    assert b"a secret value" not in order
    worker = dataclasses.make_dataclass("Worker", ["address"])("tcp://worker")
    monkeypatch.setattr(distributed, "get_worker", lambda: worker)

    project.write("shop.py", "# An older checkout.")
    with pytest.raises(graphchaos.UsageError, match=r"shop\.py is missing or different"):
        cluster_worker.record_batch([], order, b"")
    monkeypatch.delenv("SHOP_KEY")
    with pytest.raises(graphchaos.UsageError, match="the variable SHOP_KEY is missing"):
        cluster_worker.record_batch([], order, b"")
