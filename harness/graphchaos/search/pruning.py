"""Sorts the planned trials into groups that must go alike, so that one run can stand for each."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Hashable, Sequence
from dataclasses import dataclass, replace

from graphchaos.formats.results import Trial
from graphchaos.history import events
from graphchaos.history.log import History
from graphchaos.judging.history_view import HistoryView
from graphchaos.plugin.faults import Fault, ProcessFault, RequestFault, ServiceFault, TurnFault
from graphchaos.plugin.strategies import CrashState
from graphchaos.runs.engine import Judged, trial_id
from graphchaos.runs.verdict import is_decided
from graphchaos.scenario import Scenario
from graphchaos.scenario.model import SERVERS
from graphchaos.search import crash_states, parallel_steps
from graphchaos.search.candidates import Candidate, Strike
from graphchaos.search.crash_states import Place, State

Rehearse = Callable[[str, Sequence[Fault]], Awaitable[HistoryView | None]]
_NEVER = 10**9


@dataclass(frozen=True)
class Branch:
    """A run, and the faults that can be added to it."""

    mode: str
    faults: tuple[Fault, ...]
    history: History
    candidates: list[Candidate]


@dataclass(frozen=True, slots=True)
class Planned:
    id: str
    candidate: Candidate
    key: Hashable  # Equal within a group.
    share: int  # Says which shard has it. Equal within a group, and on every machine.
    state: State | None = None
    # For a fault that is the same in each mode if no task lets it out: how tasks end without it.
    task_endings: int | None = None
    resumed: Hashable = None  # Equal for those that differ only in what a resume then finds.
    batch: Hashable = None  # Equal for those that put one fault on reads from different lines.
    stray: Hashable = None  # Equal for those that put one fault on stray reads from one site.
    counts_reads: bool = False  # Whether reads are a part of its state.


def alone(scenario: Scenario, candidate: Candidate) -> Planned:
    id = trial_id(scenario.name, candidate.mode, candidate.faults)
    return Planned(id, candidate, id, int(id, 16))


async def plan(scenario: Scenario, branch: Branch, rehearse: Rehearse) -> list[Planned]:
    planned = [alone(scenario, candidate) for candidate in branch.candidates]
    finest = {check.tells_apart for check in scenario.expect.enabled()}
    # Nobody knows between which two points such a write fell.
    is_blind = any(
        r.method == events.UNSEEN and not r.process for r in branch.history.of(events.Request)
    )
    if "points" in finest or is_blind or any(map(_sees_more, branch.faults)):
        return planned
    landed = _states(branch, branch.history, writes_land=True)
    lost = await _states_when_writes_are_lost(branch, rehearse)
    by_mode = "tasks" in finest
    # What a task does to a server that is not a service cannot be seen.
    has_servers = scenario.addresses or {scenario.checkpointer, scenario.store} & {*SERVERS}
    by_tasks = bool("tasks" in finest or branch.faults or has_servers)
    # A read leaves no trace, unless a fault or a check counts requests.
    by_reads = by_tasks or any(check.counts for check in scenario.expect.enabled())
    this_run = trial_id(scenario.name, branch.mode, branch.faults)
    alike_runs = crash_states.course(branch.history), tuple(scenario.known_in(branch.mode))

    endings = crash_states.task_endings(branch.history)
    readers = {each.id for each in branch.history.of(events.Request) if each.only_reads}
    unaccompanied = set(map(id, crash_states.points_alone(branch.history)))

    def across_modes(each: Planned) -> Planned:
        fault, *more = each.candidate.faults
        if more or by_tasks or _sees_more(fault) or not isinstance(fault, RequestFault):
            return each
        # In a loop, the same code meets the same fault.
        call = each.candidate.call
        fault = fault.model_copy(update={"nth": 1}) if call else fault
        key = trial_id(scenario.name, "", [fault]), call, alike_runs
        batch = call and not fault.extra_time_s and (key[0], alike_runs)
        stray = call and call.stray_site and (key[0], call.stray_site)
        each = replace(each, task_endings=endings, batch=batch, stray=stray)
        if each.candidate.heals:  # It is planned once for each line, and in one mode.
            return each
        is_alone = id(each.candidate.at) in unaccompanied
        resumed = key, is_alone or trial_id(scenario.name, "", each.candidate.faults)
        share = crash_states.digest(key)
        return replace(each, key=key, share=share, resumed=call and resumed)

    def beside_others(each: Planned, strike: Strike) -> Planned:
        """Whatever else is under way, a read that is held leaves the same, served or not."""
        at = each.candidate.at
        is_held = at and at.request in readers and at.at.edge in ("received", "applied")
        if by_reads or each.candidate.faults[1:] or not at or not is_held:
            return each
        key = strike.strategy, strike.state, this_run, at.request, _loses_writes(each.candidate)
        return Planned(each.id, each.candidate, key, shares.setdefault(key, each.share))

    def grouped(each: Planned) -> Planned:
        if (strike := each.candidate.strikes) is None:
            return across_modes(each)
        if not isinstance(strike.state, CrashState):
            key: Hashable = strike.strategy, this_run, strike.state
            return Planned(each.id, each.candidate, key, shares.setdefault(key, each.share))
        state = (lost if _loses_writes(each.candidate) else landed).get(strike.point)
        if state is None:
            return beside_others(each, strike)
        # What is touched can differ between machines, as a cache does.
        has_more_faults = len(each.candidate.faults) > 1
        scope = this_run if by_mode or has_more_faults else alike_runs
        reads = (by_reads or has_more_faults) and (state.reads, state.stray_reads)
        steady = scope, state.shown, reads, by_tasks and state.tasks
        key = strike.strategy, strike.state, steady, state.touched
        share = crash_states.digest(steady)
        return Planned(each.id, each.candidate, key, share, state, counts_reads=bool(reads))

    shares: dict[Hashable, int] = {}
    return list(map(grouped, planned))


def _sees_more(fault: Fault) -> bool:
    """It turns on timing, or goes back to older checkpoints."""
    has_a_window = isinstance(fault, ServiceFault) and (fault.from_, fault.for_) != (None, None)
    return has_a_window or fault.reorders or isinstance(fault, TurnFault)


def _loses_writes(candidate: Candidate) -> bool:
    fault = candidate.strikes and candidate.faults[candidate.strikes.place]
    return isinstance(fault, ProcessFault) and fault.loses_writes


def _states(branch: Branch, history: History, *, writes_land: bool) -> dict[Place, State]:
    """Only in processes that the run's own faults leave alone, since those count arrivals too."""
    own = {index for index, fault in enumerate(branch.faults) if isinstance(fault, ProcessFault)}
    struck = {f.fault: f.process for f in history.of(events.FaultFired) if f.fault in own}
    if len(struck) < len(own):
        return {}
    found = parallel_steps.states(history, branch.mode, writes_land=writes_land)
    found |= crash_states.states(history, branch.mode, writes_land=writes_land)
    return {at: s for at, s in found.items() if s.process > max(struck.values(), default=0)}


async def _states_when_writes_are_lost(branch: Branch, rehearse: Rehearse) -> dict[Place, State]:
    """Writes then come in another order, which a run shows whose kill never strikes."""
    last = len(branch.faults)
    losers = [
        c for c in branch.candidates if _loses_writes(c) and c.strikes and c.strikes.place == last
    ]
    if len(losers) < 3:  # The run would cost what it could save.
        return {}
    idle = losers[0].faults[last].model_copy(update={"nth": _NEVER})
    view = await rehearse(branch.mode, (*branch.faults, idle))
    if view is None or view.timeout or view.history.of(events.Doubt):
        return {}
    return _states(branch, view.history, writes_land=False)


def groups(planned: Sequence[Planned]) -> list[list[Planned]]:
    """The first of each is the one to run.

    It is the one that had done the most, so it would meet whatever a task did that we cannot see.
    """
    found: dict[Hashable, list[Planned]] = {}
    for each in planned:
        found.setdefault(each.key, []).append(each)
    return [sorted(group, key=_work_done, reverse=True) for group in found.values()]


def second_groups(left: Sequence[Planned], trials: Sequence[Trial]) -> list[list[Planned]]:
    """For those that their group's first trial did not stand for, as when its node raised.

    Where no kill did harm, it does not matter in which mode, or from which round of a loop, a
    thread resumes. The one that is least like the first is run. `trials` are the scenario's so far.
    """
    kills = [each for each in trials if [f["type"] for f in each.faults] == ["kill"]]
    resumes_well = bool(kills) and all(each.verdict in ("pass", "skipped") for each in kills)
    found: dict[Hashable, list[Planned]] = {}
    for each in reversed(left):
        key = (resumes_well and each.resumed) or each.id
        found.setdefault(key, []).append(replace(each, task_endings=None, batch=None, stray=None))
    return [sorted(group, key=_lateness, reverse=True) for group in reversed(found.values())]


def _lateness(planned: Planned) -> tuple[bool, int]:
    return planned.candidate.mode == "exit", getattr(planned.candidate.faults[-1], "nth", 0)


def _work_done(planned: Planned) -> tuple[int, int]:
    work = planned.state.work if planned.state else crash_states.WorkDone()
    return work.finished, work.reads.total()


def stands_for_its_group(group: Sequence[Planned], judged: Judged) -> bool:
    """Only if the first proved something, in time, and went as was foreseen."""
    planned, *others = group
    trial, history, strike = judged.trial, judged.history, planned.candidate.strikes
    if history is None or trial.doubts or not is_decided(trial):
        return False
    if HistoryView(history).timeout:
        return False
    if strike is None:
        # Then it changed nothing that is saved, and so the time of saving cannot matter.
        endings = crash_states.task_endings(history)
        return _is_unharmed(trial) and planned.task_endings in (None, endings)
    # A recovery that meets more trouble depends on its mode.
    has_other_modes = any(each.candidate.mode != planned.candidate.mode for each in others)
    if has_other_modes and any(end.error for end in history.of(events.TurnEnded)[:-1]):
        return False
    found = crash_states.state_when_struck(history, trial.durability, strike.place)
    foreseen = planned.state or found
    if planned.counts_reads and found.stray_reads != foreseen.stray_reads:
        return False
    return (found.shown, found.reads) == (foreseen.shown, foreseen.reads)


def was_absorbed(ran: Judged, baseline: History) -> bool:
    """Whether the fault struck, and yet each task ended as it does with none."""
    if ran.history is None or ran.unfired or not is_decided(ran.trial):
        return False
    endings, usual = map(crash_states.task_endings, (ran.history, baseline))
    return ran.trial.outcome != "failed" and endings == usual


def _is_unharmed(trial: Trial) -> bool:
    return trial.outcome == "recovered" and not (trial.findings or trial.questions or trial.doubts)


def left_over(others: list[Planned], first: Trial) -> list[Planned]:
    """The rest of a group whose first trial stands for none. After harm, each is run."""
    return others if _is_unharmed(first) else [replace(each, resumed=None) for each in others]


def count_its_own_work(trial: Trial, own: State, ran: State) -> None:
    """The tasks that lie between the two points were not saved, and so would run again."""

    def shifted(
        counts: dict[str, int], more: dict[str, int], less: dict[str, int]
    ) -> dict[str, int]:
        both = {n: counts.get(n, 0) + more.get(n, 0) - less.get(n, 0) for n in counts | more}
        return {name: count for name, count in both.items() if count > 0}

    trial.node_runs = shifted(trial.node_runs, own.work.nodes, ran.work.nodes)
    trial.tool_runs = shifted(trial.tool_runs, own.work.tools, ran.work.tools)
    if (own.reads, own.stray_reads) != (ran.reads, ran.stray_reads):
        requests = shifted(trial.requests, own.work.reads, ran.work.reads)
        trial.requests, trial.tokens = dict.fromkeys(trial.requests, 0) | requests, None
    if trial.redone is not None and trial.redone_s is not None:
        trial.redone = max(trial.redone + own.work.finished - ran.work.finished, 0)
        took_s = max(trial.redone_s + own.work.finished_s - ran.work.finished_s, 0.0)
        trial.redone_s = round(took_s, 5) if trial.redone else 0.0
