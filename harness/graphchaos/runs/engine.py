"""Makes and saves each run that a trial's verdict needs, and hands them to the judge."""

from __future__ import annotations

import asyncio
import hashlib
import json
import secrets
import shlex
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from graphchaos.common.errors import UsageError
from graphchaos.formats import points
from graphchaos.formats.results import Case, Graph, Trial
from graphchaos.history.events import Effect, Outlet
from graphchaos.history.log import History
from graphchaos.history.redact import Redactor
from graphchaos.judging import trials
from graphchaos.judging.alternative import Alternative, other_keys
from graphchaos.judging.answers import subject_of
from graphchaos.judging.baseline import Baseline
from graphchaos.judging.evidence import Evidence
from graphchaos.judging.history_view import HistoryView
from graphchaos.judging.judge import Judgement, judge
from graphchaos.network.base import GET_TOXIPROXY
from graphchaos.plugin.faults import Fault, LinkFault, ProcessFault
from graphchaos.runs.background import all_of
from graphchaos.runs.folder import RunFolder
from graphchaos.scenario import Scenario
from graphchaos.scenario.model import MODES
from graphchaos.scenario.secrets import secrets_of
from graphchaos.trial.run_resources import TrialSpec
from graphchaos.trial.runner import Recording
from graphchaos_reports.words import short_path

# Back, so that nothing expires, and by a span that changes every field of the date and the time.
_SHIFT_S = -(((403 * 24 + 13) * 60 + 17) * 60 + 23)
_RESTART_LATER_S = 61 * 60

T = TypeVar("T")


@dataclass(frozen=True)
class Recorder:
    """Where trials run: on this machine, or on a cluster."""

    record: Callable[[TrialSpec], Awaitable[Recording]]
    capacity: int  # How many trials to have under way.
    network: str
    takes_link_faults: bool


@dataclass
class Judged:
    trial: Trial
    history: History | None = None  # None if the agent was not run.
    unfired: bool = False


@dataclass
class _Prepared:
    baseline: Baseline
    judged: Judged
    graph: Graph | None
    # Further runs, made only when a verdict turns on them.
    shifted: asyncio.Task[Baseline] | None = None
    controls: dict[str, asyncio.Task[HistoryView]] = field(default_factory=dict)
    others: dict[str, asyncio.Task[Baseline]] = field(default_factory=dict)


def trial_id(scenario: str, mode: str, faults: Sequence[Fault]) -> str:
    """Defaults are left out, so that spelling one out, or adding a setting later, changes no id."""
    stated = [fault.settings() for fault in faults]
    text = json.dumps([scenario, mode, stated], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


class Engine:
    def __init__(self, recorder: Recorder, folder: RunFolder, flags: Sequence[str]) -> None:
        """`flags` are those that a replay of a trial needs too."""
        self.recorder = recorder
        self.folder = folder
        self.flags = flags
        self._slots = asyncio.Semaphore(recorder.capacity)
        self.subjects: set[str] = set()  # Of every effect that was seen.
        self._key = secrets.token_bytes(32)
        self._redactors: dict[str, Redactor] = {}  # By scenario.
        self._prepared: dict[tuple[str, str], asyncio.Task[_Prepared]] = {}

    async def _record(
        self, spec: TrialSpec, save_as: str | None = None
    ) -> tuple[HistoryView, Graph | None]:
        async with self._slots:
            recording = await self.recorder.record(replace(spec, key=self._key))
        history = recording.history
        self.subjects.update(
            map(subject_of, history.of(Effect)), map(subject_of, history.of(Outlet))
        )
        view = HistoryView(history, recording.hidden, spec.scenario.assume)
        view.name = self.folder.save_history(save_as, history) if save_as else None
        return view, recording.graph

    def _preparing(self, scenario: Scenario, mode: str) -> asyncio.Task[_Prepared]:
        key = (scenario.name, mode)
        if key not in self._prepared:
            self._prepared[key] = asyncio.create_task(self._run_baseline(scenario, mode))
        return self._prepared[key]

    async def _prepare(self, scenario: Scenario, mode: str) -> _Prepared:
        return await asyncio.shield(self._preparing(scenario, mode))

    def prefetch(self, scenario: Scenario) -> None:
        """Starts its baselines beside whatever else is running."""
        for mode in scenario.modes:
            self._preparing(scenario, mode)

    async def baseline(self, scenario: Scenario, mode: str) -> tuple[Judged, Graph | None]:
        prepared = await self._prepare(scenario, mode)
        return prepared.judged, prepared.graph

    async def baseline_with(self, scenario: Scenario, mode: str, keys: dict[str, Any]) -> Baseline:
        """That of the scenario with some other keys."""

        async def run() -> Baseline:
            other = scenario.model_copy(update=keys | {"graph": scenario.graph})
            spec = TrialSpec(other, mode, older_graph=keys.get("graph"))
            name = f"{trial_id(scenario.name + repr(keys), mode, ())}-other"
            runs = await all_of(
                self._record(replace(spec, repeat=n), f"{name}-{n}") for n in (0, 1)
            )
            return Baseline(runs[0][0], runs[1][0])

        others = (await self._prepare(scenario, mode)).others
        if (key := repr(keys)) not in others:
            others[key] = asyncio.create_task(run())
        return await asyncio.shield(others[key])

    async def forget(self, scenario: Scenario | None = None) -> None:
        """Frees a scenario's baselines, or stops them all."""
        keys = [key for key in self._prepared if scenario is None or key[0] == scenario.name]
        tasks: list[asyncio.Task[Any]] = [self._prepared.pop(key) for key in keys]
        for name, _ in keys:
            self._redactors.pop(name, None)
        for task in [t for t in tasks if t.done() and not t.cancelled() and not t.exception()]:
            tasks += filter(None, (task.result().shifted, *task.result().controls.values()))
            tasks += task.result().others.values()
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _run_baseline(self, scenario: Scenario, mode: str) -> _Prepared:
        trial = self._blank(scenario, mode, ())
        first, graph = await self._record(TrialSpec(scenario, mode), trial.id)
        second = first
        if first.completed:
            second, _ = await self._record(
                TrialSpec(scenario, mode, repeat=1), f"{trial.id}-second"
            )
        baseline = Baseline(first, second)
        evidence, judgement = await _judging(
            scenario, trials.judge_baseline, baseline, scenario, mode
        )
        shown, other = (first, second) if evidence.history is first.history else (second, first)
        trial.history, trial.second_history = shown.name, None if other is shown else other.name
        trial.case = _case(evidence, None)
        trials.fill(trial, evidence, judgement)
        return _Prepared(baseline, Judged(trial, evidence.history), graph)

    async def trial(
        self,
        scenario: Scenario,
        mode: str,
        faults: Sequence[Fault],
        *,
        explored: bool = False,
        keep: bool = True,
    ) -> Judged:
        """Without `keep`, its history is not saved."""
        trial = self._blank(scenario, mode, faults)
        trial.explored = explored
        prepared = await self._prepare(scenario, mode)
        if obstacle := self._obstacle(prepared.baseline, faults):
            trial.reasons.append(obstacle)
            return Judged(trial)
        later_s = await self._restart_later_s(scenario, mode, faults)
        spec = TrialSpec(scenario, mode, tuple(faults), restart_later_s=later_s)
        view, _ = await self._record(spec, trial.id if keep else None)
        evidence = Evidence(view, prepared.baseline, scenario, mode, faults, explored=explored)
        if keys := other_keys(view, scenario, list(faults)):
            other = await self.baseline_with(scenario, mode, keys)
            evidence = evidence.knowing(alternative=Alternative(other))
        judgement = await _judging(scenario, judge, evidence)
        fuller, control = await self._with_further_runs(prepared, evidence, judgement)
        if fuller is not evidence:
            evidence, judgement = fuller, await _judging(scenario, judge, fuller)
        if evidence.lacks_a_trace and judgement.findings and scenario.target and keep:
            evidence, judgement = await self._traced(spec, trial.id, evidence, judgement)
        trial.history, trial.case = view.name, _case(evidence, control)
        trials.fill(trial, evidence, judgement)
        if judgement.unfired and not judgement.reasons and trial.verdict == "inconclusive":
            elsewhere = [
                await self._only_in_other_modes(evidence, fault) for fault in judgement.unfired
            ]
            if all(elsewhere):
                trial.verdict, trial.questions = "skipped", []
                trial.reasons = [
                    f"{mode} has no such point: {f.label()}" for f in judgement.unfired
                ]
        return Judged(trial, evidence.history, bool(judgement.unfired))

    async def _traced(
        self, spec: TrialSpec, name: str, evidence: Evidence, judgement: Judgement
    ) -> tuple[Evidence, Judgement]:
        """The same trial, with the lines that catch its errors. Only a failure is worth that."""
        view, _ = await self._record(replace(spec, traced=True))
        traced = evidence.knowing(view=view)
        again = await _judging(spec.scenario, judge, traced)
        if [f.cause for f in again.findings] != [f.cause for f in judgement.findings]:
            return evidence, judgement
        self.folder.save_history(name, view.history)
        return traced, again

    async def rehearse(self, scenario: Scenario, mode: str, faults: Sequence[Fault]) -> HistoryView:
        """A run that is neither judged nor saved."""
        return (await self._record(TrialSpec(scenario, mode, tuple(faults))))[0]

    def infer(self, ran: Trial, scenario: Scenario, mode: str, faults: Sequence[Fault]) -> Trial:
        """A trial that would go as one that `ran` did. What only a run can measure is left null."""
        own = self._blank(scenario, mode, faults)
        for fault, alike in zip(own.faults, ran.faults, strict=False):
            fault["fired"] = alike["fired"]
        stated = ("id", "durability", "label", "faults", "replay")
        measured = ("recovery_s", "duration_s", "checkpoint_writes", "checkpoint_s")
        update = {name: getattr(own, name) for name in stated} | dict.fromkeys(measured)
        return ran.model_copy(update=update | {"same_as": ran.id})

    async def _with_further_runs(
        self, prepared: _Prepared, evidence: Evidence, judgement: Judgement
    ) -> tuple[Evidence, HistoryView | None]:
        """Runs what would tell whether a difference from the baseline is the faults' doing."""
        scenario, mode, control = evidence.scenario, evidence.mode, None
        if trials.needs_another_date(evidence, judgement):
            evidence = evidence.knowing(baseline=await self._on_another_date(scenario, mode))
        if faults := trials.control_faults(evidence):
            if (id := trial_id(scenario.name, mode, faults)) not in prepared.controls:
                spec = TrialSpec(scenario, mode, tuple(faults))
                prepared.controls[id] = asyncio.create_task(self._saved(spec, f"{id}-control"))
            control = await asyncio.shield(prepared.controls[id])
            evidence = evidence.knowing(control=trials.control_from(control, evidence))
        return evidence, control

    async def _saved(self, spec: TrialSpec, name: str) -> HistoryView:
        return (await self._record(spec, name))[0]

    async def _on_another_date(self, scenario: Scenario, mode: str) -> Baseline:
        prepared = await self._prepare(scenario, mode)
        usual = prepared.baseline

        async def run() -> Baseline:
            spec = TrialSpec(scenario, mode, repeat=1, shift_s=_SHIFT_S)
            try:
                view = await self._saved(spec, f"{prepared.judged.trial.id}-shifted")
            except UsageError:  # It does not even start on that date.
                return usual
            prepared.judged.trial.shifted_history = view.name
            return Baseline(usual.first, usual.second, view)

        prepared.shifted = prepared.shifted or asyncio.create_task(run())
        return await asyncio.shield(prepared.shifted)

    async def _restart_later_s(
        self, scenario: Scenario, mode: str, faults: Sequence[Fault]
    ) -> float:
        """A restart's calendar is moved only for keys that follow it, since it also ends leases."""
        if scenario.command or not any(getattr(f, "ends_the_process", False) for f in faults):
            return 0
        if not (keys := trials.steady_keys((await self._prepare(scenario, mode)).baseline)):
            return 0
        shifted = (await self._on_another_date(scenario, scenario.modes[0])).runs[2:]
        if not shifted or keys <= trials.keys_sent(shifted[0]):
            return 0
        # The date stays the same, because a key for each day is often meant.
        now, later = time.time(), time.time() + _RESTART_LATER_S + 600
        is_today = all(read(now)[:3] == read(later)[:3] for read in (time.gmtime, time.localtime))
        return _RESTART_LATER_S if is_today else -_RESTART_LATER_S

    def _obstacle(self, baseline: Baseline, faults: Sequence[Fault]) -> str | None:
        if not baseline.usable:
            return "the baseline did not complete, so there is nothing to compare with"
        if baseline.unsteady:
            return trials.why_unsteady(baseline)
        if not self.recorder.takes_link_faults and any(isinstance(f, LinkFault) for f in faults):
            return f"a link fault needs Toxiproxy, and the network is direct. {GET_TOXIPROXY}"
        return None

    async def _only_in_other_modes(self, evidence: Evidence, fault: Fault) -> bool:
        if fault.is_absent_from(evidence.mode, evidence.history):
            return True
        if not isinstance(fault, ProcessFault) or not points.parse(fault.at).is_write:
            return False
        if evidence.baseline.points[fault.at] >= fault.nth:
            return False
        if evidence.scenario.entry:  # Its other modes are not run unless they are asked for.
            return False
        # sync and async write the same, and more than exit does.
        other = MODES[0] if evidence.mode == "exit" else "exit"
        return (await self._prepare(evidence.scenario, other)).baseline.points[
            fault.at
        ] >= fault.nth

    def _blank(self, scenario: Scenario, mode: str, faults: Sequence[Fault]) -> Trial:
        if (redactor := self._redactors.get(scenario.name)) is None:
            redactor = self._redactors[scenario.name] = Redactor(secrets_of(scenario))
        replay = [
            "chaos",
            "run",
            short_path(scenario.file or ""),
            "--durability",
            mode,
            *self.flags,
        ]
        return Trial(
            id=trial_id(scenario.name, mode, faults),
            scenario=scenario.name,
            durability=mode,
            baseline=not faults,
            label=redactor.text("; ".join(fault.label() for fault in faults)) or "no faults",
            faults=[redactor.data(fault.as_written()) | {"fired": 0} for fault in faults],
            verdict="inconclusive",
            replay=shlex.join(replay)
            if scenario.file and list(faults) in ([], scenario.faults)
            else None,
        )


async def _judging(scenario: Scenario, work: Callable[..., T], *arguments: Any) -> T:
    if any(check.slow for check in scenario.expect.enabled()):
        return await asyncio.to_thread(work, *arguments)
    return work(*arguments)


def _case(evidence: Evidence, control: HistoryView | None) -> Case:
    scenario, other = evidence.scenario, evidence.alternative
    return Case(
        baseline=[str(run.name) for run in evidence.baseline.runs],
        alternative=[str(run.name) for run in other.baseline.runs] if other else [],
        control=control.name if control else None,
        thorough=scenario.expect.thorough,
        on_error=scenario.on_error if "on_error" in scenario.model_fields_set else None,
    )
