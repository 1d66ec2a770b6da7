"""What runs on a Dask worker: each run's resources, shared by the worker's threads."""

from __future__ import annotations

import asyncio
import hashlib
import os
import pickle
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from graphchaos.common.errors import HarnessError, UsageError
from graphchaos.plugin.registry import registry
from graphchaos.runs.background import Background, all_of
from graphchaos.scenario import Scenario, project, variables
from graphchaos.trial.run_resources import RunResources, TrialSpec, open_run_resources
from graphchaos.trial.runner import Recording, run_trial

_IDLE_S = 120.0  # A client that is killed never says that its run is over.


@dataclass(frozen=True)
class TrialOrder:
    """What a worker needs to set up for a run."""

    run: str
    scenarios: Sequence[Scenario]
    network: str
    isolation: str
    jobs: int | None
    fingerprint: dict[str, str]


@dataclass(frozen=True)
class Delivery:
    recordings: list[Recording]
    warnings: list[str]
    network: str
    takes_link_faults: bool


def fingerprint(scenarios: Sequence[Scenario]) -> dict[str, str]:
    """What must be the same on a worker, for its history to say anything about our agent."""
    found = {f"the version of {name}": version(name) for name in ("graphchaos", "langgraph")}
    for scenario in scenarios:
        found[f"the folder {scenario.root}"] = str(os.path.isdir(scenario.root or "."))
        stated = scenario.model_dump(include=set(variables.EXPANDED_KEYS))
        for name, _ in variables.references(stated):
            if name.startswith("env."):  # Values stay on their own machines.
                found[f"the variable {name[4:]}"] = str(name[4:] in os.environ)
        for file in filter(os.path.isfile, scenario.plugins):
            found[f"the file {file}"] = hashlib.sha256(Path(file).read_bytes()).hexdigest()
        with suppress(OSError, ValueError):
            file = project.resolve_graph(scenario.target or "").rpartition(":")[0]
            if project.is_file(file):
                found[f"the file {file}"] = hashlib.sha256(Path(file).read_bytes()).hexdigest()
    return found


class _Station:
    """A run's resources, on an event loop of their own, since Dask runs tasks on plain threads."""

    def __init__(self, order: TrialOrder, threads: int) -> None:
        self.batches = 0  # Under way. Guarded by `_lock`.
        self._order = order
        self._warnings: list[str] = []
        self._slots = asyncio.Semaphore(order.jobs or threads + 1)
        self._opened = asyncio.Event()
        self._used = asyncio.Event()
        self._shared: RunResources | Exception | None = None
        self.background = Background(self._serve())

    async def _serve(self) -> None:
        order = self._order
        try:
            async with open_run_resources(
                order.scenarios,
                network=order.network,
                isolation=order.isolation,
                warn=self._warnings.append,
            ) as self._shared:
                self._opened.set()
                await self._until_unwanted()
        except Exception as error:
            self._shared = error
            self._opened.set()
            await self._until_unwanted()

    async def _until_unwanted(self) -> None:
        while True:
            try:
                await asyncio.wait_for(self._used.wait(), _IDLE_S)
                self._used.clear()
            except TimeoutError:
                with _lock:
                    if not self.batches and _stations.get(self._order.run) is self:
                        del _stations[self._order.run]
            with _lock:
                if not self.batches and _stations.get(self._order.run) is not self:
                    return

    def touch(self) -> None:
        with suppress(RuntimeError):  # It has just ended.
            self.background.loop.call_soon_threadsafe(self._used.set)

    async def record(self, specs: list[TrialSpec]) -> Delivery:
        await self._opened.wait()
        shared = self._shared
        if not isinstance(shared, RunResources):
            raise shared or HarnessError("the run's resources did not open")

        async def one(spec: TrialSpec) -> Recording:
            async with self._slots:
                return await run_trial(shared, spec)

        recordings = await all_of(map(one, specs))
        network = shared.network
        return Delivery(recordings, list(self._warnings), network.name, network.takes_link_faults)


_stations: dict[str, _Station] = {}
_lock = threading.Lock()


def record_batch(plugin_files: Sequence[str], pickled_order: bytes, pickled_specs: bytes) -> bytes:
    """Takes and gives bytes, so that Dask does not look into a scenario for keys of its own."""
    from distributed import get_worker

    for file in plugin_files:  # Their classes are in what follows.
        registry((file,))
    order: TrialOrder = pickle.loads(pickled_order)
    worker = get_worker()
    here = fingerprint(order.scenarios)
    if differing := [name for name, value in order.fingerprint.items() if here.get(name) != value]:
        raise UsageError(
            f"--cluster: {differing[0]} is missing or different on the worker {worker.address}"
        )
    with _lock:
        if order.run not in _stations:
            _stations[order.run] = _Station(order, worker.state.nthreads)
        station = _stations[order.run]
        station.batches += 1
    try:
        work = station.record(pickle.loads(pickled_specs))
        return pickle.dumps(
            asyncio.run_coroutine_threadsafe(work, station.background.loop).result()
        )
    finally:
        with _lock:
            station.batches -= 1
        station.touch()


def end_run(run: str) -> None:
    """Its resources are freed once the batches that are under way have ended."""
    with _lock:
        station = _stations.pop(run, None)
    if station:
        station.touch()
