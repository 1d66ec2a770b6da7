"""`--cluster`: trials run on Dask workers, and their histories come back to be judged here.

Dask does the scheduling. If it loses a worker, it gives that worker's batches to another.
"""

from __future__ import annotations

import asyncio
import dataclasses
import math
import pickle
import time
import uuid
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, NoReturn

from graphchaos.common.errors import HarnessError, UsageError
from graphchaos.runs.cluster_worker import Delivery, TrialOrder, end_run, fingerprint, record_batch
from graphchaos.runs.engine import Recorder
from graphchaos.runs.options import Options
from graphchaos.scenario import Scenario
from graphchaos.trial.run_resources import TrialSpec
from graphchaos.trial.runner import Recording

_BATCH = 4
_GATHER_S = 0.02  # Trials that are asked for within this time travel together.
_POLL_S = 0.5
_CLOSE_TIMEOUT_S = 10.0

_Waiting = tuple[TrialSpec, asyncio.Future[Recording]]


@asynccontextmanager
async def open_cluster(
    scenarios: Sequence[Scenario], options: Options, isolation: str, warnings: list[str]
) -> AsyncIterator[Recorder]:
    client, patience_s = await _connect(str(options.cluster))
    order = TrialOrder(
        uuid.uuid4().hex,
        scenarios,
        options.network,
        isolation,
        options.jobs,
        fingerprint(scenarios),
    )
    cluster = _Cluster(client, str(options.cluster), patience_s, order, warnings)
    try:
        yield await cluster.open()
    finally:
        await cluster.close()


async def _connect(address: str) -> tuple[Any, float]:
    """Also gives Dask's own connection timeout, which bounds each of our waits."""
    try:
        import dask
        import distributed
    except ImportError:
        raise UsageError(
            "--cluster needs Dask. Install graphchaos with its `cluster` extra, "
            "or install 'dask[distributed]'."
        ) from None
    library: Any = distributed
    patience_s = dask.utils.parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
    client = None
    try:
        client = library.Client(
            address, asynchronous=True, set_as_default=False, name="graphchaos", timeout=patience_s
        )
        await client
    except BaseException as error:
        if client is not None:
            await _disconnect(client)
        if isinstance(error, ValueError):
            raise UsageError(f"--cluster {address}: write tcp://HOST:PORT ({error})") from None
        if isinstance(error, Exception):
            problem = f"no Dask scheduler answered: {error}"
            raise HarnessError(f"--cluster {address}: {problem}") from None
        raise
    return client, patience_s


async def _disconnect(client: Any) -> None:
    with suppress(Exception):
        await client.close(timeout=_CLOSE_TIMEOUT_S)


class _Cluster:
    def __init__(
        self, client: Any, address: str, patience_s: float, order: TrialOrder, warnings: list[str]
    ) -> None:
        self._client = client
        self._address = address
        self._patience_s = patience_s
        self._order = order
        self._pickled_order = pickle.dumps(order)
        self._warnings = warnings
        self._threads = 0
        self._waiting: list[_Waiting] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._lost = asyncio.create_task(self._watch())

    async def open(self) -> Recorder:
        first = await self._submit([])
        if self._order.network == "auto":  # Every worker must do as the first one did.
            order = dataclasses.replace(self._order, network=first.network)
            self._pickled_order = pickle.dumps(order)
        with suppress(OSError):
            await self._count_threads()
        # Twice what can run, so that no worker waits for us to judge.
        capacity = 2 * max(self._threads, 1) * max(_BATCH, self._order.jobs or 0)
        return Recorder(self._record, capacity, first.network, first.takes_link_faults)

    async def _count_threads(self) -> int:
        threads = await asyncio.wait_for(self._client.nthreads(), self._patience_s)
        self._threads = sum(threads.values())
        return self._threads

    async def _watch(self) -> NoReturn:
        """Dask waits for ever for a worker, and we must not."""
        seen = time.monotonic()
        while True:
            try:
                problem = "" if await self._count_threads() else "it has had no workers"
            except Exception:
                problem = "its scheduler has not answered"
            if not problem:
                seen = time.monotonic()
            elif time.monotonic() - seen > self._patience_s:
                raise self._failure(f"{problem} for {self._patience_s:.0f} s")
            await asyncio.sleep(_POLL_S)

    def _failure(self, cause: str) -> HarnessError:
        return HarnessError(
            f"--cluster {self._address}: {cause}. This says nothing about the agent."
        )

    async def _record(self, spec: TrialSpec) -> Recording:
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_later(_GATHER_S, self._send_waiting)
        recording: asyncio.Future[Recording] = loop.create_future()
        self._waiting.append((spec, recording))
        return await recording

    def _send_waiting(self) -> None:
        waiting, self._waiting = [each for each in self._waiting if not each[1].done()], []
        size = min(math.ceil(len(waiting) / max(self._threads, 1)), self._order.jobs or _BATCH)
        for start in range(0, len(waiting), size or 1):
            task = asyncio.create_task(self._send(waiting[start : start + size]))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def _send(self, batch: list[_Waiting]) -> None:
        try:
            delivery = await self._submit([spec for spec, _ in batch])
            for (_, wanted), recording in zip(batch, delivery.recordings, strict=True):
                if not wanted.done():
                    wanted.set_result(recording)
        except Exception as error:
            for _, wanted in batch:
                if not wanted.done():
                    wanted.set_exception(error)

    async def _submit(self, specs: list[TrialSpec]) -> Delivery:
        result = asyncio.create_task(self._on_a_worker(specs))
        try:
            await asyncio.wait([result, self._lost], return_when=asyncio.FIRST_COMPLETED)
        finally:
            result.cancel()
        if not result.done():
            self._lost.result()
        if result.cancelled():
            raise self._failure("its scheduler dropped the trials")
        delivery = result.result()
        self._warnings += [each for each in delivery.warnings if each not in self._warnings]
        return delivery

    async def _on_a_worker(self, specs: list[TrialSpec]) -> Delivery:
        try:
            files = {file for scenario in self._order.scenarios for file in scenario.plugins}
            arguments = sorted(files), self._pickled_order, pickle.dumps(specs)
            future = self._client.submit(record_batch, *arguments, pure=False)
            delivery: Delivery = pickle.loads(await future)
        except (UsageError, HarnessError):
            raise
        except Exception as error:
            raise self._failure(f"{type(error).__name__}: {str(error).strip(' .')}") from None
        return delivery

    async def close(self) -> None:
        self._waiting.clear()
        tasks = [*self._tasks, self._lost]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        with suppress(Exception):  # A worker that misses this frees its resources when idle.
            ending = self._client.run(end_run, self._order.run, on_error="ignore")
            await asyncio.wait_for(ending, _CLOSE_TIMEOUT_S)
        await _disconnect(self._client)
