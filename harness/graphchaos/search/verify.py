"""Tries an earlier run's bugs on today's code, and tells a fix from a cover-up."""

from __future__ import annotations

import asyncio
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from graphchaos.formats.results import Answer, Brief, Finding, Run, Trial, Verified
from graphchaos.history import events
from graphchaos.history.log import History
from graphchaos.judging.answers import answer_for, subject_of
from graphchaos.judging.questions import for_any_id
from graphchaos.plugin.services import STORE
from graphchaos.runs.background import all_of
from graphchaos.runs.briefs import Sighting, briefs_of, sightings
from graphchaos.runs.causes import size
from graphchaos.runs.engine import Judged, trial_id
from graphchaos.runs.folder import file_in
from graphchaos.runs.options import Options
from graphchaos.runs.session import RunProgress, Session
from graphchaos.runs.worked_out import WorkedOut
from graphchaos.scenario import Scenario
from graphchaos.search.candidates import Candidate
from graphchaos.search.retrials import ON_EFFECTS, retrials
from graphchaos.search.settings import healing

_EXCUSES = ("harmless", "repeatable")


class NeedsAnotherWorld(Exception):
    """Today's code does not get through the scenarios that were worked out for the earlier code."""


@dataclass(frozen=True)
class Bug:
    brief: Brief
    seen: list[Sighting]
    usual: History | None  # The earlier run with no faults.
    assumed: dict[str, Answer]

    @property
    def trial(self) -> Trial:
        return self.seen[0][0]

    @property
    def finding(self) -> Finding:
        return self.seen[0][1]


def bugs_of(run: Run, folder: Path) -> list[Bug]:
    keys = {each.name: each.keys or {} for each in run.scenarios}
    usual = {t.scenario: file_in(folder, t.history) for t in run.trials if t.baseline}
    found = []
    for brief, seen in zip(briefs_of(run, folder), sightings(run), strict=True):
        name = seen[0][0].scenario
        history = History.read(file) if (file := usual.get(name)) else None
        found.append(Bug(brief, seen, history, keys.get(name, {}).get("assume") or {}))
    return found


async def verify(
    earlier: Run,
    bugs: list[Bug],
    scenarios: Sequence[Scenario] | WorkedOut,
    options: Options,
    progress: RunProgress | None = None,
) -> tuple[Run, Path]:
    """Raises `NeedsAnotherWorld`, and then saves nothing of use."""
    session = Session("verify", scenarios, options, progress)
    known: set[Hashable] = {finding.cause for trial in earlier.trials for finding in trial.findings}
    guessed = {each.name for each in earlier.scenarios if each.worked_out_for}
    may_be_stale = set() if isinstance(scenarios, WorkedOut) else guessed
    verifier = _Verifier(session, known, may_be_stale)

    async def work() -> None:
        session.run.verified = list(await all_of(map(verifier.verified, bugs)))
        tried = {(trial.scenario, trial.durability) for trial in session.run.trials}
        for record in session.run.scenarios:
            record.modes = [mode for mode in record.modes if (record.name, mode) in tried]
            record.worked_out_for = None  # Nobody claims that these trials reach the whole graph.

    return await session.conduct(work)


class _Verifier:
    def __init__(self, session: Session, known: set[Hashable], may_be_stale: set[str]) -> None:
        self._session, self._known, self._may_be_stale = session, known, may_be_stale
        self._written: dict[str, asyncio.Task[Judged]] = {}
        self._trials: dict[str, asyncio.Task[Trial]] = {}

    async def verified(self, bug: Bug) -> Verified:
        state, why = await self._state(bug)
        why = self._session.redactor(self._session.scenarios[0]).own_text(why)
        return Verified(title=bug.brief.title, source=bug.brief.source, state=state, why=why)

    async def _state(self, bug: Bug) -> tuple[Any, str]:
        scenarios = self._session.scenarios
        named = [each for each in scenarios if each.name == bug.trial.scenario] or scenarios
        scenario = named[0].thorough() if bug.trial.explored else named[0]
        if why := _why_excused(bug, scenario):
            return "hidden", why
        modes = dict.fromkeys(t.durability for t, _ in bug.seen if t.scenario == bug.trial.scenario)
        plain = await all_of(self._as_written(scenario, mode) for mode in modes)
        usual, _ = await self._session.engine.baseline(scenario, bug.trial.durability)
        if bug.trial.faults and (usual.trial.outcome == "failed" or usual.trial.doubts):
            if scenario.name in self._may_be_stale:
                raise NeedsAnotherWorld
            why = [*usual.trial.doubts, *(finding.message for finding in usual.trial.findings)][0]
            return "inconclusive", f"the agent no longer runs with no faults: {why}"
        if usual.history and (why := _why_gone(bug, usual.history)):
            return "hidden", why
        runs = ((mode, run.history) for mode, run in zip(modes, plain, strict=True))
        planned = (c for mode, run in runs if run for c in retrials(bug.seen, scenario, mode, run))
        tried = await all_of(self._tried(scenario, each) for each in planned)
        return self._weighed(bug, [*(run.trial for run in plain), *tried])

    async def _as_written(self, scenario: Scenario, mode: str) -> Judged:
        if (key := f"{scenario.name} {mode}") not in self._written:
            self._written[key] = asyncio.create_task(self._session.as_written(scenario, mode))
        return await self._written[key]

    async def _tried(self, scenario: Scenario, candidate: Candidate) -> Trial:
        async def run() -> Trial:
            session, under = self._session, healing(scenario) if candidate.heals else scenario
            session.plan(1)
            judged = await session.engine.trial(
                under, candidate.mode, candidate.faults, explored=True
            )
            if judged.unfired and judged.trial.verdict != "fail":
                judged.trial.verdict = "skipped"  # The fix has taken its place away.
            return session.add(judged.trial)

        if (id := trial_id(scenario.name, candidate.mode, candidate.faults)) not in self._trials:
            self._trials[id] = asyncio.create_task(run())
        return await self._trials[id]

    def _weighed(self, bug: Bug, trials: list[Trial]) -> tuple[Any, str]:
        for trial in sorted(trials, key=size):
            for finding in trial.findings:
                if self._is_again(bug, finding):
                    title = "" if finding.title == bug.finding.title else f"{finding.title} "
                    why = finding.why or finding.message
                    return "still failing", f"{title}when {trial.when or 'nothing fails'}: {why}"
        if asked := [question for trial in trials for question in trial.questions]:
            return "inconclusive", asked[0].text
        # A second worker that finds the work done has had no race, which is no flaw of the fix.
        own = [t for t in trials if all(fault["type"] != "second_worker" for fault in t.faults)]
        if doubts := [t.doubts[0] for t in own if t.verdict == "inconclusive" and t.doubts]:
            return "inconclusive", doubts[0]
        fired = [t for t in own if t.faults and t.verdict in ("pass", "fail")]
        if bug.trial.faults and not fired:
            return "inconclusive", "none of its faults has a place in today's code"
        return "fixed", ""

    def _is_again(self, bug: Bug, finding: Finding) -> bool:
        """The node may have another name now. A double that has become a loss is no fix."""
        was, is_new = bug.finding, finding.cause not in self._known
        if any(finding.cause == old.cause and finding.code == old.code for _, old in bug.seen):
            return True
        is_alike = (finding.check, finding.code) == (was.check, was.code)
        is_traded = finding.check in ON_EFFECTS and was.check in ON_EFFECTS
        return is_new and finding.service == was.service and (is_alike or is_traded)


def _why_excused(bug: Bug, scenario: Scenario) -> str:
    check = bug.finding.check
    if check in scenario.registry.checks and scenario.thorough().expect.setting(check) is None:
        return f"{check} is turned off"
    if check in scenario.known_in(bug.trial.durability):
        return f"{check} is now listed under known_failures"
    for subject in _subjects(bug.usual, bug.finding, bug.finding.node):
        was, now = (answer_for(subject, assume) for assume in (bug.assumed, scenario.assume))
        if now != was and now in _EXCUSES:
            return f"{subject} is now assumed to be {now}"
    return ""


def _why_gone(bug: Bug, today: History) -> str:
    """An effect may have become another, as when a POST becomes a PUT."""
    finding = bug.finding
    before, now = _subjects(bug.usual, finding), _subjects(today, finding)
    gone = _subjects(bug.usual, finding, finding.node) - now
    if gone and now <= before:
        return f"{min(gone)} no longer happens, even with no faults"
    was_called, is_called = (
        any(request.service == finding.service for request in history.of(events.Request))
        for history in (bug.usual or today, today)
    )
    is_dropped = was_called and not is_called
    return f"{finding.service} is no longer called, even with no faults" if is_dropped else ""


def _subjects(history: History | None, finding: Finding, node: str | None = None) -> set[str]:
    """Of the effects on the finding's service, or only that node's."""
    if history is None:
        return set()
    senders = {request.id: request.node for request in history.of(events.Request)}
    effects = (e for e in history.of(events.Effect) if e.service == finding.service)
    found = {for_any_id(subject_of(e)) for e in effects if node in (None, senders.get(e.request))}
    puts = [c for c in history.of(events.StoreCall) if c.writes and node in (None, c.node)]
    return found | ({"the write to the store"} if puts and finding.service == STORE else set())
