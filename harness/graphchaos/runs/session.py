"""One run from start to report: the folder, the resources, and what is saved however it ends."""

from __future__ import annotations

import asyncio
import dataclasses
import datetime
import functools
import platform
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Protocol

from graphchaos.common.errors import HarnessError, UsageError
from graphchaos.formats.results import Run, ScenarioRecord, Trial
from graphchaos.history.events import CacheHit
from graphchaos.history.redact import Redactor
from graphchaos.judging.figures import with_effects
from graphchaos.processes import interpreter
from graphchaos.processes.launcher import default_isolation
from graphchaos.runs import debugging
from graphchaos.runs.background import all_of
from graphchaos.runs.compact import ValuePool, compact, share_settings
from graphchaos.runs.compare import compare_runs
from graphchaos.runs.engine import Engine, Judged, Recorder
from graphchaos.runs.folder import RESULTS, SCENARIOS, RunFolder, read_run, results_file
from graphchaos.runs.judging_again import judged_keys
from graphchaos.runs.options import Options
from graphchaos.runs.publish import Renderer, publish
from graphchaos.runs.questions import unused_answers
from graphchaos.runs.secrecy import Secrecy
from graphchaos.runs.verdict import conclude
from graphchaos.runs.worked_out import WorkedOut
from graphchaos.scenario import Scenario
from graphchaos.trial.confinement import levels
from graphchaos.trial.run_resources import RunResources, open_run_resources
from graphchaos.trial.runner import run_trial


class RunProgress(Protocol):
    def began(self, run: Run) -> None: ...

    def planned(self, more: int) -> None: ...

    def finished(self, trial: Trial) -> None: ...

    @property
    def screen(self) -> debugging.Screen: ...


class Stopped(BaseException):
    """The run ended early. What it had finished is saved in `folder`."""

    def __init__(self, cause: BaseException, run: Run, folder: Path) -> None:
        super().__init__(str(cause))
        self.cause = cause
        self.run = run
        self.folder = folder


class Session:
    def __init__(
        self,
        command: str,
        scenarios: Sequence[Scenario] | WorkedOut,
        options: Options,
        progress: RunProgress | None,
    ) -> None:
        self._worked_out = scenarios if isinstance(scenarios, WorkedOut) else None
        if isinstance(scenarios, WorkedOut):
            scenarios = [each for group in scenarios.scenarios.values() for each in group]
        for name, count in Counter(scenario.name for scenario in scenarios).items():
            if count > 1:
                files = ", ".join(str(s.file) for s in scenarios if s.name == name)
                raise UsageError(f"{files}: each is named '{name}'. Give one another `name`.")
        share_settings(scenarios)
        self._pool = ValuePool()
        self.scenarios = [options.applied_to(scenario) for scenario in scenarios]
        self.options = options
        self.engine: Engine
        self._progress = progress
        self._resources = AsyncExitStack()
        self._secrecy = Secrecy(self.scenarios)
        self.run = Run(
            verdict="inconclusive",
            network=options.network,
            command=command,
            complete=False,
            questions=[],
            shard=options.shard,
            started=datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
            # Cold under --pdb, so that each process imports the agent and can stop in that.
            isolation=options.isolation or ("spawn" if options.pdb else default_isolation()),
            versions={"python": platform.python_version()}
            | {name: version(name) for name in ("graphchaos", "langgraph")},
            scenarios=[_record_of(scenario, self._pool) for scenario in self.scenarios],
        )
        self._examine_pythons()
        self._secrecy.clean_run(self.run)
        self._records = {record.name: record for record in self.run.scenarios}

    def _examine_pythons(self) -> None:
        """Raises if any agent's environment cannot serve. The run names the first's versions."""
        for scenario in reversed([each for each in self.scenarios if each.python]):
            in_file = f"{scenario.file or scenario.name}: python:"
            stated = "--python" if self.options.python else in_file
            found = interpreter.examine(
                str(scenario.python), stated, for_a_graph=bool(scenario.target)
            )
            self.run.versions |= {"python": found.version, "langgraph": found.langgraph or "none"}
            may_borrow = scenario.graph and scenario.checkpointer in (None, "sqlite")
            if may_borrow and found.warning and found.warning not in self.run.warnings:
                self.run.warnings.append(found.warning)

    async def conduct(self, work: Callable[[], Awaitable[None]]) -> tuple[Run, Path]:
        run, began = (
            self.run,
            time.monotonic() - (self._worked_out.took_s if self._worked_out else 0),
        )
        old = read_run(self.options.baseline) if self.options.baseline else None
        self._protect_inputs()
        folder = RunFolder(self.options.out)
        renderer = self._worked_out.renderer if self._worked_out else Renderer()
        stopped_by: BaseException | None = None
        try:
            try:
                if self._worked_out:
                    self._worked_out.save(run, folder, self.scenarios)
                folder.save_run(run)
                await self._work(folder, renderer, work)
                run.complete = True
                if not run.shard:
                    run.warnings += unused_answers(self.scenarios, self.engine.subjects)
            except (UsageError, HarnessError, OSError, asyncio.CancelledError) as error:
                stopped_by = HarnessError(error) if isinstance(error, OSError) else error
                run.problems.append(str(stopped_by) or "The run was interrupted.")
            run.duration_s = round(time.monotonic() - began, 2)
            self._secrecy.clean_run(run)
            run.sort_trials()
            conclude(run)
            if old:
                run.comparison = compare_runs(
                    old, run, str(self.options.baseline), self.options.max_slowdown
                )
            with suppress(*([HarnessError] if stopped_by else [])):
                publish(run, folder, renderer)
        finally:
            renderer.close()
            folder.close()
            await self._resources.aclose()
        if stopped_by:
            raise Stopped(stopped_by, run, folder.path)
        return run, folder.path

    def _protect_inputs(self) -> None:
        out, baseline = self.options.out, self.options.baseline
        # A red run would replace its own baseline, and a plain retry would then be green.
        if out and baseline and results_file(baseline).resolve().parent == Path(out).resolve():
            raise UsageError("--baseline is in --out, which this run replaces. Copy it elsewhere.")
        home = Path(self.options.out or "chaos-runs").resolve()
        ours = [home / "failures", *([home / SCENARIOS] if (home / RESULTS).exists() else [])]
        for scenario in self.scenarios:
            if scenario.file and scenario.file.resolve().parent in ours:
                raise UsageError(f"--out {self.options.out}: that would replace {scenario.file}")

    async def _work(
        self, folder: RunFolder, renderer: Renderer, work: Callable[[], Awaitable[None]]
    ) -> None:
        async with self._open_recorder() as recorder:
            self.run.network = recorder.network
            if any(scenario.confine for scenario in self.scenarios):
                # Each machine of a cluster uses the strongest that it has.
                self.run.confinement = "cluster" if self.options.cluster else levels.strongest()
            folder.save_run(self.run)
            renderer.warm_up()
            if self._progress:
                self._progress.began(self.run)
            flags = [
                f"--{flag}={value}"
                for flag in ("seed", "clock", "python")
                if (value := getattr(self.options, flag)) is not None
            ]
            flags += ["--unconfined"] if self.options.unconfined else []
            recorder = dataclasses.replace(recorder, record=self._secrecy.watching(recorder.record))
            if self._progress:
                recorder = debugging.watched(
                    recorder, self.options, self._progress.screen, self.redactor
                )
            self.engine = Engine(recorder, folder, flags)
            try:
                await work()
            finally:
                await self.engine.forget()

    @asynccontextmanager
    async def _open_recorder(self) -> AsyncIterator[Recorder]:
        options, isolation = self.options, str(self.run.isolation)
        if options.cluster:
            from graphchaos.runs.cluster import open_cluster

            async with open_cluster(
                self.scenarios, options, isolation, self.run.warnings
            ) as remote:
                yield remote
            return
        inherited = None if options.pdb else self._worked_out
        if inherited:
            await (shared := inherited.resources).prepare(self.scenarios)
        else:
            shared = await self._open_resources(isolation)
        record, network = functools.partial(run_trial, shared), shared.network
        try:
            yield Recorder(record, options.job_count, network.name, network.takes_link_faults)
        finally:
            self.run.warnings += inherited.warnings if inherited else []
            shared.copies.discard_spares()  # While the report is drawn.

    async def _open_resources(self, isolation: str) -> RunResources:
        """They are closed only once the results are saved."""
        network, warn = self.options.network, self.run.warnings.append
        return await self._resources.enter_async_context(
            open_run_resources(self.scenarios, network=network, isolation=isolation, warn=warn)
        )

    def plan(self, more: int) -> None:
        if self._progress:
            self._progress.planned(more)

    def redactor(self, scenario: Scenario) -> Redactor:
        return self._secrecy.redactor(scenario.name)

    def add(self, trial: Trial) -> Trial:
        """Gives the trial as the run keeps it."""
        self._secrecy.clean_trial(trial)
        self.engine.folder.save_trial(trial)
        self.run.trials.append(kept := compact(trial, self._pool))
        if self._progress:
            self._progress.finished(trial)
        return kept

    async def as_written(self, scenario: Scenario, mode: str, *, listed: bool = True) -> Judged:
        """Runs the baseline, and then the scenario's own faults if it has any."""
        judged, graph = await self.engine.baseline(scenario, mode)
        record = self._records[scenario.name]
        record.graph = record.graph or self._pool.share(graph)
        for hit in judged.history.of(CacheHit) if judged.history else ():
            judged.trial.node_runs.setdefault(hit.node, 0)  # Reached, though it did not run.
        if listed:
            judged.trial = self.add(judged.trial)  # The engine may yet give it a third history.
        if scenario.faults:
            judged = await self.engine.trial(scenario, mode, scenario.faults)
            if listed:
                self.add(judged.trial)
        return judged


async def run_scenarios(
    scenarios: Sequence[Scenario] | WorkedOut, options: Options, progress: RunProgress | None = None
) -> tuple[Run, Path]:
    session = Session("run", scenarios, options, progress)
    pairs = [(scenario, mode) for scenario in session.scenarios for mode in scenario.modes]
    mine = {(s.name, mode) for number, (s, mode) in enumerate(pairs) if options.owns(number)}
    waiting = iter(session.scenarios)

    async def take_scenarios() -> None:
        for scenario in waiting:
            modes = [mode for mode in scenario.modes if (scenario.name, mode) in mine]
            await all_of(session.as_written(scenario, mode) for mode in modes)
            await session.engine.forget(scenario)

    async def work() -> None:
        session.plan(sum(1 + bool(s.faults) for s, mode in pairs if (s.name, mode) in mine))
        await all_of(take_scenarios() for _ in range(session.engine.recorder.capacity))

    return await session.conduct(work)


def _record_of(scenario: Scenario, pool: ValuePool) -> ScenarioRecord:
    counted = scenario.expect.effect_counts
    standby = [name for name, each in scenario.services.items() if getattr(each, "standby", False)]
    record = ScenarioRecord(
        name=scenario.name,
        description=scenario.description,
        keys=judged_keys(scenario),
        entry=scenario.entry,
        file=str(scenario.file) if scenario.file else None,
        modes=scenario.modes,
        seed=scenario.seed,
        clock=scenario.clock,
        services={name: service.kind for name, service in scenario.services.items()},
        must_be_called=[
            name for name in with_effects(scenario) if name not in {*counted, *standby}
        ],
        standby=standby,
        known_failures={m: scenario.known_in(m) for m in scenario.modes if scenario.known_in(m)},
    )
    pool.share_fields(record)
    return record
