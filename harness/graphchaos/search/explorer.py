"""The search: plan from a history, try what was planned, and go one fault deeper if asked."""

from __future__ import annotations

import asyncio
import functools
import itertools
import time
from collections.abc import Hashable, Sequence
from dataclasses import replace
from pathlib import Path

from graphchaos.common.errors import UsageError
from graphchaos.formats.results import Exploration, Run, Trial
from graphchaos.history import words
from graphchaos.history.events import Doubt, FaultFired
from graphchaos.history.log import History
from graphchaos.judging.history_view import HistoryView
from graphchaos.plugin.faults import Fault
from graphchaos.runs.background import all_of
from graphchaos.runs.causes import bug_of, find_causes
from graphchaos.runs.engine import Judged
from graphchaos.runs.options import Options
from graphchaos.runs.session import RunProgress, Session
from graphchaos.runs.verdict import is_decided
from graphchaos.runs.worked_out import WorkedOut
from graphchaos.scenario import Scenario
from graphchaos.search import batches, crash_map, pruning
from graphchaos.search.backlog import Backlog, likeliest_first
from graphchaos.search.candidates import (
    BrokenStrategy,
    Candidate,
    Reach,
    candidates,
    signature,
)
from graphchaos.search.crash_states import digest
from graphchaos.search.failures import save_smallest
from graphchaos.search.pruning import Branch, Planned
from graphchaos.search.repeats import EarlierScenarios
from graphchaos.search.settings import Search, healing
from graphchaos.search.stray_reads import StrayReads


async def explore_scenarios(
    scenarios: Sequence[Scenario] | WorkedOut,
    search: Search,
    options: Options,
    progress: RunProgress | None = None,
) -> tuple[Run, Path]:
    if search.depth not in (1, 2):
        raise UsageError("--depth is 1 or 2")
    session = Session("explore", scenarios, options, progress)
    if search.drain and not all(scenario.graph for scenario in session.scenarios):
        raise UsageError("--drain needs a graph. A command or an entry handles SIGTERM itself.")
    reaches = list(map(search.reach, session.scenarios))  # A bad flag must leave no run folder.
    deadline = search.began + search.budget_s

    async def work() -> None:
        # Only now does a scenario that was worked out have its file.
        agents = {each.name: each.worked_out_for or each.name for each in session.run.scenarios}
        earlier = {agent: EarlierScenarios() for agent in agents.values()}
        explorers = [
            _Explorer(session, scenario, search, reach, deadline, earlier[agents[scenario.name]])
            for scenario, reach in zip(session.scenarios, reaches, strict=True)
        ]
        for index, scenario in enumerate(session.scenarios):
            await explorers[index].explore(next(iter(explorers[index + 1 :]), None))
            await session.engine.forget(scenario)

    return await session.conduct(work)


class _Explorer:
    def __init__(
        self,
        session: Session,
        scenario: Scenario,
        search: Search,
        reach: Reach,
        deadline: float,
        earlier: EarlierScenarios,
    ) -> None:
        self._session = session
        self._scenario = scenario.thorough() if search.takes_all(scenario) else scenario
        self._healing = healing(scenario)
        self._reach = replace(reach, warn=session.run.warnings.append)
        self._depth = search.depth
        self._deadline = deadline
        self._record = Exploration(scenario=scenario.name, depth=search.depth)
        self._tried: dict[str, Candidate] = {}  # Those that failed, to shrink from.
        self._barren: list[str] = []  # The modes in which no family found a place.
        self._exhaustive = search.exhaustive
        self._deeper: dict[Hashable, tuple[tuple[int, int], Branch]] = {}
        self._earlier = earlier
        self._histories: dict[str, History] = {}  # By mode, those that the plan was made from.
        self._repeated_kills: list[Branch] = []
        self._scouted: dict[str, Judged] = {}
        self._order: dict[str, int] = {}  # Of the first trials, as they were planned.

    async def explore(self, upcoming: _Explorer | None) -> None:
        session, scenario, record = self._session, self._scenario, self._record
        session.run.explorations.append(record)
        firsts: list[Planned] = []
        try:
            firsts += (e for found in await all_of(map(self._plan, scenario.modes)) for e in found)
            if len(self._barren) == len(scenario.modes):
                session.run.problems += [
                    f"Under {mode} there was nowhere to put such a fault."
                    for mode in scenario.modes
                ]
            if upcoming:  # Its baselines run one after another, and would leave cores idle.
                session.engine.prefetch(upcoming._scenario)
            self._order = {each.id: index for index, each in enumerate(firsts)}
            if session.options.shard:
                record.plan = f"{digest(*sorted(self._order)):x}"
            record.columns, record.crash_map = crash_map.empty(each.candidate for each in firsts)
            left = await self._try_all(firsts, deepen=self._depth > 1)
            if left := left + await self._try_repeated_kills(firsts):
                session.run.problems.append(
                    f"The budget ran out with {words.plural(left, 'single-fault trial')} untried."
                )
            branches = [branch for _, branch in sorted(self._deeper.values(), key=lambda v: v[0])]
            seconds = [each for found in await all_of(map(self._prune, branches)) for each in found]
            if left := await self._try_all(seconds, deepen=False):
                session.run.warnings.append(
                    f"The budget ran out with {left:,} of {record.planned:,} trials untried."
                )
        finally:
            session.run.sort_trials()
            by_id = {each.id: each.candidate for each in firsts}
            crash_map.fill(record, by_id, session.run.trials, scenario.registry.checks)
            record.causes = find_causes(record, session.run.trials)
        for mode, history in self._histories.items():
            self._earlier.note_searched(history, self._trials(mode))
        saved = self._saved_already()
        await all_of(
            save_smallest(session, self._under(failing), cause, failing)
            for cause in record.causes
            if bug_of(cause.finding) not in saved
            for failing in [self._tried.get(cause.trial)]
        )

    async def _try_repeated_kills(self, firsts: list[Planned]) -> int:
        """Adds those that turn out to be needed to `firsts`. Returns how many were left untried."""
        needed = [
            branch
            for branch in self._repeated_kills
            if not self._earlier.recovers_alike(branch.history, self._trials(branch.mode))
        ]
        if not needed:
            return 0
        planned = [each for found in await all_of(map(self._prune, needed)) for each in found]
        self._record.repeats -= len(planned)
        firsts += planned
        in_order = sorted((each.candidate for each in firsts), key=lambda c: c.at.t if c.at else 0)
        self._record.columns, self._record.crash_map = crash_map.empty(in_order)
        return await self._try_all(planned, deepen=False)

    def _trials(self, mode: str | None = None) -> list[Trial]:
        own = (each for each in self._session.run.trials if each.scenario == self._scenario.name)
        return [each for each in own if mode in (None, each.durability)]

    def _saved_already(self) -> set[Hashable]:
        """The scenarios that were worked out for a project need one replay file for each bug."""
        run = self._session.run
        if not any(each.worked_out_for for each in run.scenarios):
            return set()
        return {bug_of(c.finding) for each in run.explorations for c in each.causes if c.file}

    def _under(self, candidate: Candidate | None) -> Scenario:
        return self._healing if candidate and candidate.heals else self._scenario

    async def _plan(self, mode: str) -> list[Planned]:
        session, scenario = self._session, self._scenario
        listed = session.options.owns(scenario.modes.index(mode))
        session.plan(listed * (1 + bool(scenario.faults)))
        written = await session.as_written(scenario, mode, listed=listed)
        self._tried[written.trial.id] = Candidate(mode, tuple(scenario.faults), 0)
        baseline = (await session.engine.baseline(scenario, mode))[0].trial
        usable = baseline.outcome != "failed" and is_decided(written.trial)
        if written.history is None or not usable:
            return []
        branch = self._branch(written.history, mode, tuple(scenario.faults))
        if branch is None:
            return []
        if self._reach.old_graph:
            branch.candidates.extend(await self._from_the_old_graph(mode))
        if not branch.candidates:
            self._barren.append(mode)
        self._histories[mode] = written.history
        # Every shard must make the same plan, and a second fault is planned from each first one.
        if not (self._exhaustive or session.options.shard or self._depth > 1):
            new, kills = self._earlier.sort(branch.candidates, written.history)
            self._record.repeats += len(branch.candidates) - len(new)
            self._repeated_kills += [replace(branch, candidates=kills)] if kills else []
            branch = replace(branch, candidates=new)
        # To go deeper takes each first trial's own history.
        pruned = self._prune(branch, run_all=self._depth > 1)
        *_, planned = await all_of([*map(self._scout, self._likeliest(branch)), pruned])
        return list(planned)

    async def _from_the_old_graph(self, mode: str) -> list[Candidate]:
        """A thread meets a deploy at the older graph's points, which may have other names."""
        keys = {"graph": self._reach.old_graph}
        old = await self._session.engine.baseline_with(self._scenario, mode, keys)
        if not old.usable:
            why = [d.message for d in old.first.history.of(Doubt)] or ["it raised or hung"]
            self._session.run.problems.append(f"The older graph did not complete: {why[0]}")
            return []
        reach = replace(self._reach, strategies=self._reach.on_the_old_graph)
        return list(candidates(old.first.history, mode, tuple(self._scenario.faults), reach))

    def _likeliest(self, branch: Branch) -> list[Planned]:
        """The first mode's faults right after an effect, which need not wait for the whole plan."""
        session = self._session
        if branch.mode != self._scenario.modes[0] or session.options.shard:
            return []
        nearest = {c.point: c for c in reversed(branch.candidates) if c.point and not c.distance}
        chosen = list(reversed(nearest.values()))[: session.engine.recorder.capacity]
        return [pruning.alone(self._scenario, each) for each in chosen]

    async def _scout(self, planned: Planned) -> None:
        if time.monotonic() < self._deadline:
            self._scouted[planned.id] = await self._run(planned)

    def _branch(
        self, history: History, mode: str, faults: tuple[Fault, ...], after_s: float = -1
    ) -> Branch | None:
        try:
            found = list(candidates(history, mode, faults, self._reach, after_s))
        except BrokenStrategy as error:
            if str(error) not in self._session.run.problems:
                self._session.run.problems.append(str(error))
            return None
        return Branch(mode, faults, history, found)

    async def _prune(self, branch: Branch, *, run_all: bool = False) -> list[Planned]:
        async def rehearse(mode: str, faults: Sequence[Fault]) -> HistoryView | None:
            async with self._rehearsing:
                if time.monotonic() >= self._deadline:
                    return None
                return await self._session.engine.rehearse(self._scenario, mode, faults)

        if run_all or self._exhaustive:
            return [pruning.alone(self._scenario, each) for each in branch.candidates]
        return await pruning.plan(self._scenario, branch, rehearse)

    @functools.cached_property
    def _rehearsing(self) -> asyncio.Semaphore:
        return asyncio.Semaphore(self._session.engine.recorder.capacity)

    def _is_mine(self, planned: Planned) -> bool:
        return self._session.options.owns(planned.share)

    async def _try_all(self, planned: list[Planned], *, deepen: bool) -> int:
        """Returns how many the budget left untried."""
        session = self._session
        planned = list({each.id: each for each in planned}.values())
        self._record.planned += (count := sum(map(self._is_mine, planned)))
        session.plan(count)
        # To go deeper, every shard needs all the first trials, though it lists only its own.
        groups = pruning.groups([each for each in planned if deepen or self._is_mine(each)])
        groups = likeliest_first(groups)
        for group in groups:
            group.sort(key=lambda each: each.id not in self._scouted)
        followers = batches.followers(g for g in groups if g[0].id not in self._scouted)
        held = {group[0].id for waiting in followers.values() for group in waiting}
        backlog, strays = Backlog(), StrayReads()
        not_inferred: list[Planned] = []

        async def attempt(group: list[Planned]) -> None:
            first = group[0]
            if first.id not in self._scouted and (judged := await strays.stand_in(first)):
                self._infer_at_other_reads(group, judged)
            else:
                judged = await self._try(first, deepen=deepen)
                strays.note(first, judged, self._histories[first.candidate.mode])
                not_inferred.extend(self._infer_or_leave(group, judged))
            self._note_absorbed([first], judged)
            for other in await self._try_as_one(followers.pop(first.id, []), first, judged):
                backlog.add(other)

        for group in groups:
            if group[0].id in self._scouted:
                await attempt(group)
            elif group[0].id not in held:
                backlog.add(group)
        for is_first_round in (True, False, False):
            await backlog.work_off(attempt, session.engine.recorder.capacity + 1, self._deadline)
            for group in pruning.second_groups(
                not_inferred, self._trials() if is_first_round else ()
            ):
                backlog.add(group)
            not_inferred.clear()
        for group in itertools.chain(*followers.values()):
            backlog.add(group)
        untried = [each.candidate for each in backlog if self._is_mine(each)]
        self._record.untried += [
            f"{each.mode}: {'; '.join(fault.label() for fault in each.faults)}" for each in untried
        ]
        return len(untried)

    async def _try(self, planned: Planned, *, deepen: bool) -> Judged:
        judged = self._scouted.pop(planned.id, None) or await self._run(planned)
        if deepen and judged.history and not judged.trial.doubts:
            self._note_branch(planned, judged.history)
        return judged

    def _infer_or_leave(self, group: list[Planned], judged: Judged) -> list[Planned]:
        """The first of the group has run. Returns the others, if they cannot be inferred."""
        first, *others = group
        if others and not pruning.stands_for_its_group(group, judged):
            return pruning.left_over(others, judged.trial)
        for each in others:
            trial = self._inferred(each, judged)
            if each.state and first.state:
                pruning.count_its_own_work(trial, each.state, first.state)
            elif each.candidate.point:
                trial.tokens = None  # A request that was held may or may not have spent some.
            self._session.add(trial)
        return []

    def _note_absorbed(self, planned: list[Planned], ran: Judged) -> None:
        history = self._histories[planned[0].candidate.mode]
        self._earlier.note_absorbed([each.candidate for each in planned], ran, history)

    def _inferred(self, planned: Planned, ran: Judged) -> Trial:
        mode, faults = planned.candidate.mode, planned.candidate.faults
        return self._session.engine.infer(ran.trial, self._scenario, mode, faults)

    async def _try_as_one(
        self, groups: list[list[Planned]], leader: Planned, led: Judged
    ) -> list[list[Planned]]:
        """Returns the followers, unless one run shows each to go as their leader did."""
        if not groups:
            return []
        engine, mode = self._session.engine, leader.candidate.mode
        baseline = (await engine.baseline(self._scenario, mode))[0].history
        if not (baseline and batches.were_all_retried([leader], led, baseline)):
            return groups
        faults = batches.faults_for(groups)
        scenario = self._under(leader.candidate)
        together = await engine.trial(scenario, mode, faults, explored=True, keep=False)
        if not batches.were_all_retried([group[0] for group in groups], together, baseline):
            return groups
        self._note_absorbed([group[0] for group in groups], together)
        self._infer_at_other_reads(list(itertools.chain(*groups)), led)
        return []

    def _infer_at_other_reads(self, planned: list[Planned], ran: Judged) -> None:
        for each in planned:
            trial = self._inferred(each, ran)
            trial.tokens = None  # Each line sends its own number of them.
            self._session.add(trial)

    async def _run(self, planned: Planned) -> Judged:
        candidate, mine = planned.candidate, self._is_mine(planned)

        async def once() -> Judged:
            return await self._session.engine.trial(
                self._under(candidate), candidate.mode, candidate.faults, explored=True, keep=mine
            )

        judged = await once()
        if judged.unfired and judged.trial.verdict != "fail":
            judged = await once()
        if mine:
            self._session.add(judged.trial)
            if judged.trial.verdict == "fail":
                self._tried[judged.trial.id] = candidate
        return judged

    def _note_branch(self, planned: Planned, history: History) -> None:
        mode, faults = planned.candidate.mode, planned.candidate.faults
        key, rank = (
            (mode, signature(history)),
            (planned.candidate.distance, self._order[planned.id]),
        )
        if key not in self._deeper or rank < self._deeper[key][0]:
            added = next(i for i, fault in enumerate(faults) if fault not in self._scenario.faults)
            began = next(fired.t for fired in history.of(FaultFired) if fired.fault == added)
            if branch := self._branch(history, mode, faults, began):
                self._deeper[key] = (rank, branch)
