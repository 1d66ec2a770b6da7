"""What all the trials of a run share."""

from __future__ import annotations

import asyncio
import tempfile
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Coroutine, Hashable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from graphchaos.databases import Databases
from graphchaos.formats.protocol import Noted
from graphchaos.gate.certificates import Authority
from graphchaos.network import open_network
from graphchaos.network.base import Network
from graphchaos.plugin.faults import Fault
from graphchaos.plugin.probes import Probe
from graphchaos.processes.launcher import Launcher
from graphchaos.scenario import Scenario
from graphchaos.scenario.model import SERVERS
from graphchaos.trial import environment
from graphchaos.trial.aliases import Aliases
from graphchaos.trial.confinement.copies import Copies
from graphchaos.trial.debugger import Debugger
from graphchaos_fakes import Request, warm_up

T = TypeVar("T")


@dataclass(frozen=True)
class Observer:
    """A probe that belongs to no service or fault, and where its notes go."""

    probe: Probe
    hear: Callable[[Noted], None]
    screen: Callable[[Request], str | None]  # Why the trial is not worth taking past this request.
    patience_s: float | None = None  # How long its turns may take, once that is known.


@dataclass(frozen=True)
class TrialSpec:
    scenario: Scenario
    durability: str
    faults: tuple[Fault, ...] = ()
    repeat: int = 0  # 1 for a baseline's second run, which starts from another template.
    shift_s: float = 0.0  # How far the agent's calendar is from the real one.
    restart_later_s: float = 0.0  # How far that of each later process is from the first's.
    key: bytes = b""  # The run's key for the digests of secrets. It is never saved.
    observer: Observer | None = None
    debugger: Debugger | None = None
    traced: bool = False  # It records where the user's code catches each exception.
    older_graph: str | None = None  # To run in place of the scenario's.


@dataclass(frozen=True)
class RunResources:
    network: Network
    launcher: Launcher
    databases: Databases
    authority: Authority
    scratch: Path
    warn: Callable[[str], None]
    copies: Copies
    aliases: Aliases = field(default_factory=Aliases)
    # By project, the fixed paths such as /tmp/report.txt that its agent has been seen to write.
    temp_paths: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    _made: dict[Hashable, asyncio.Task[Any]] = field(default_factory=dict)

    async def once(self, key: Hashable, make: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """For what a service prepares for all of its trials, such as a database to copy."""
        if key not in self._made:
            self._made[key] = asyncio.create_task(make())
        made: T = await asyncio.shield(self._made[key])
        return made

    async def prepare(self, scenarios: Sequence[Scenario]) -> None:
        kinds = {k for s in scenarios for k in (s.checkpointer, s.store) if k in SERVERS}
        for kind in sorted(kinds):
            await self.databases.prepare(str(kind))
        if any(scenario.services for scenario in scenarios):
            warm_up()  # Now, and not while a client's timeout is running.

    @property
    def authority_file(self) -> Path:
        return self.scratch / "authority.pem"


@asynccontextmanager
async def open_run_resources(
    scenarios: Sequence[Scenario], *, network: str, isolation: str, warn: Callable[[str], None]
) -> AsyncIterator[RunResources]:
    async with AsyncExitStack() as stack:
        folder = tempfile.TemporaryDirectory(prefix="graphchaos-", ignore_cleanup_errors=True)
        scratch = Path(stack.enter_context(folder))
        launcher = Launcher(isolation, str(scratch), warn)
        stack.push_async_callback(launcher.close)
        # First, so that the templates import LangGraph while the rest is set up.
        for scenario in [each for each in scenarios if each.target][:1]:
            launcher.warm(environment.recipe(scenario, scratch / "authority.pem"))
        opened = await asyncio.to_thread(open_network, network)
        stack.callback(opened.close)
        databases = Databases()
        stack.push_async_callback(databases.close)
        authority = Authority(scratch / "authority.pem")
        copies = Copies(str(scratch.resolve() / "copies"))
        stack.callback(copies.close)
        shared = RunResources(opened, launcher, databases, authority, scratch, warn, copies)
        stack.callback(shared.aliases.close)
        await shared.prepare(scenarios)
        yield shared
