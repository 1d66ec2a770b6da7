"""Takes the agent through a scenario's turns, restarting it as often as it dies."""

from __future__ import annotations

import asyncio
import time
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from typing import Any

from graphchaos.common.errors import UsageError
from graphchaos.formats import points
from graphchaos.formats.results import Graph
from graphchaos.history.events import (
    FaultFired,
    NodeStarted,
    TrialEnded,
    TrialStarted,
    TurnAbandoned,
    TurnEnded,
    TurnStarted,
)
from graphchaos.history.log import History
from graphchaos.history.redact import Hidden, Redactor
from graphchaos.plugin.faults import LinkFault, TurnFault
from graphchaos.scenario.secrets import secrets_of
from graphchaos.trial import inferred_traffic, race, second_user
from graphchaos.trial.entry_caller import BACK_OFF_S, EntryCaller, UnusableInput
from graphchaos.trial.graph_process import GraphProcess, Thread
from graphchaos.trial.process import AgentProcess, CannotLoad
from graphchaos.trial.run_resources import RunResources, TrialSpec
from graphchaos.trial.slow_clock import SlowClockGuard
from graphchaos.trial.stalls import StallGuard
from graphchaos.trial.state import TrialState
from graphchaos.trial.trial_resources import BeginAgain, TrialResources

MOST_RESUMES = 3
_LATE_REQUESTS_TIMEOUT_S = 30.0
_RECOVERY_WAIT_S = (120.0, 2.0)  # For a restarted app to take up its work, and the most real time.
_LONGEST_FAIR_WAIT_S = 3.0  # What we have held for less when the time is up was only in line.


@dataclass
class Recording:
    history: History
    graph: Graph | None
    hidden: Hidden  # For the judge alone. It is never saved.
    load_error: str | None = None  # Only for an observer, who learns from what came before it.


async def run_trial(shared: RunResources, spec: TrialSpec) -> Recording:
    """Raises `UsageError` if the agent cannot be loaded, and `HarnessError` if we fail."""
    if extra_s := max((fault.extra_time_s for fault in spec.faults), default=0):
        patient = {"clock": "fast", "timeout": spec.scenario.timeout + extra_s}
        spec = replace(spec, scenario=spec.scenario.model_copy(update=patient))
    while True:
        try:
            async with AsyncExitStack() as stack:
                return await _Runner(shared, spec, stack).run()
        except BeginAgain:
            continue  # Each time less is shared, and a cold start shares nothing.


class _Runner:
    def __init__(self, shared: RunResources, spec: TrialSpec, stack: AsyncExitStack) -> None:
        self._scenario = scenario = spec.scenario
        # A command keeps real time: we cannot see when it is idle.
        fast = scenario.clock == "fast" and scenario.command is None
        self._trial = trial = TrialState(
            scenario, list(spec.faults), fast=fast, shift_s=spec.shift_s
        )
        if spec.observer:
            for gate in trial.gates.values():
                gate.screen = spec.observer.screen
        self._place = TrialResources(shared, spec, trial, stack)
        self._stack = stack
        self._thread = Thread()
        self._caller = EntryCaller(scenario, self._place.expand) if scenario.entry else None
        if self._caller:
            self._thread.take_cookies = self._caller.take_cookies
        self._queued: list[bool] = []  # Runs that wait their turn: whether each has the input.
        self._process: AgentProcess | None = None
        self._input: Any = None
        self._in_turn = False
        self._failed_start: CannotLoad | None = None  # The first one, if a fault made it fail.
        self._races: list[tuple[int, int, int]] = []  # Turn, first worker, second worker.
        self._overdue: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._deadline: asyncio.Future[None] | None = None
        self._time_left = scenario.timeout
        self._deadline_set_at = 0.0
        self._slowest_start_s = 0.0
        if any(fault.extra_time_s for fault in trial.faults) and not spec.debugger:
            stack.callback(SlowClockGuard(trial).stop)
        trial.arrivals.run_second_worker = self._run_second_worker
        clock = "fast" if fast else "real"
        trial.record(TrialStarted(wall=trial.wall, clock=clock, thread=self._place.thread))

    async def run(self) -> Recording:
        trial, load_error = self._trial, None
        try:
            await self._place.set_up()
            if observer := self._place.spec.observer:
                guard = StallGuard(
                    trial, self._place.native, observer.patience_s, self._run_out_of_time
                )
                self._stack.callback(guard.stop)
            driving = trial.sequencer.spawn(self._drive())
            await asyncio.wait(
                [driving, trial.sequencer.failure, trial.cut_short, self._overdue],
                return_when=asyncio.FIRST_COMPLETED,
            )
            timed_out = driving.cancel() and self._overdue.done()
            await asyncio.wait([driving])
            trial.record(TrialEnded(timed_out=timed_out))
            if timed_out:
                await self._doubt_our_own_stall()
            else:
                self._doubt_races_not_run()
            await self._end_processes()
            if not trial.sequencer.failure.done():
                await self._await_late_requests()
            self._place.check_templates()
            if trial.sequencer.failure.done():
                trial.sequencer.failure.result()
            for gate in trial.gates.values():
                await gate.record_end_state()
        except CannotLoad as error:
            self._place.check_templates()
            load_error = self._why_it_did_not_load(error)
            if load_error and not self._place.spec.observer:
                raise UsageError(load_error) from None
        finally:
            await self._end_processes()
            await trial.sequencer.close()
        self._place.native.doubt_silent_callers()
        used = await self._place.checkpointer_was_used()
        inferred_traffic.add_to_history(trial, self._place.seal_log, server_used=used)
        trial.events = second_user.left_out_of(trial.events)
        hidden = self._redactor().history(trial.events)
        return Recording(History(trial.events), self._thread.graph, hidden, load_error)

    def _redactor(self) -> Redactor:
        secrets = [*secrets_of(self._scenario), *self._place.passwords]
        return Redactor(secrets, self._place.spec.key)

    def _why_it_did_not_load(self, error: CannotLoad) -> str | None:
        inferred_traffic.add_to_history(self._trial, self._place.seal_log)
        # If we refused it a connection, the failure may be our doing: that is inconclusive.
        if self._trial.in_doubt:
            return None
        where = self._scenario.file or self._scenario.name
        message = self._redactor().text(str(error)).rstrip()
        return f"{where}: the agent did not start:\n{message}"

    async def _doubt_our_own_stall(self) -> None:
        """The time is up. That is the agent's doing only if we were not keeping it waiting."""
        trial = self._trial
        alive = [process for process in trial.processes if process.alive]
        held = [f"the agent at {process.held_at}" for process in alive if process.held_at]
        if any(map(trial.calls.ignored, alive)):
            held = []  # It would have hung on that request whatever we did.
        since = trial.sequencer.now() - min(self._scenario.timeout / 2, _LONGEST_FAIR_WAIT_S)
        for process in alive:
            if not process.held_at and (what := await process.held_up(since)):
                held.append(what)
        if held:
            message = (
                f"the time ran out while graphchaos itself was holding back {held[0]}, so the "
                "agent may not be at fault"
            )
            trial.doubt("harness_stalled", message)

    def _doubt_races_not_run(self) -> None:
        for turn, first, second in self._races:
            if why := race.why_no_race(self._trial.events, turn, first, second):
                self._doubt_race(why)

    def _doubt_race(self, why: str) -> None:
        message = f"the two workers never had the thread at once: {why}"
        self._trial.doubt("no_race", f"{message}. Aim `second_worker` at a node's start.")

    async def _drive(self) -> None:
        trial, scenario = self._trial, self._scenario
        try:
            await self._live_process()
        except CannotLoad as error:
            if not any(isinstance(event, FaultFired) for event in trial.events):
                raise
            # To refuse to start without a service is right, and the process is started again.
            self._failed_start = None if await trial.injector.end_the_start() else error
        returned = True
        for turn, input in enumerate(scenario.turns, 1):
            if turn > 1 and scenario.pause:
                self._stop_deadline()  # The pause is the scenario's time, not the agent's.
                await trial.sequencer.sleep(scenario.pause)
                self._run_deadline()
            trial.turn = turn
            if turn > 1:
                due = trial.injector.arrive(points.BETWEEN_TURNS)
                await trial.arrivals.strike(due, self._process)
            await trial.injector.begin_turn(turn)
            returned = self._prepare(self._as_faults_have_it(input)) and await self._run_turn(turn)
            self._let_late_requests_in()
            for fault in trial.faults:
                if (
                    returned
                    and isinstance(fault, TurnFault)
                    and fault.follows_the_turn
                    and (fault.turn or len(scenario.turns)) == turn
                ):
                    await self._let_work_finish()
                    if fault.restarts_first and self._process:
                        await self._retire(self._process)
                    returned = await self._run_turn(turn, fault)
            if not returned and (scenario.on_error != "continue" or trial.in_doubt):
                break
            if turn < len(scenario.turns) or scenario.entry_kind == "app":
                await self._let_work_finish()
        self._stop_deadline()
        # A doubt would hide that the turn failed.
        ending_is_judged = any(check.needs_evidence for check in scenario.expect.enabled())
        while self._process:
            await self._retire(
                self._process, doubt=returned or not ending_is_judged, run_on=returned
            )
            if not await self._restart_the_app():
                break

    def _as_faults_have_it(self, input: Any) -> Any:
        for fault in self._trial.faults:
            if (other := fault.input_for(self._trial.turn, input)) is not input:
                self._trial.injector.fired(fault)
                input = other
        return input

    def _let_late_requests_in(self) -> None:
        for gate in self._trial.gates.values():
            gate.let_late_ones_in()

    def _prepare(self, input: Any) -> bool:
        """False if the input cannot be sent, which is then the turn's error."""
        try:
            self._input = (self._caller.prepare if self._caller else self._place.expand)(input)
        except UnusableInput as why:
            error = f"input {self._trial.turn} could not be sent: {why}"
            if not self._trial.faults and self._scenario.on_error != "continue":
                self._trial.doubt("unusable_input", error)
            self._trial.record(TurnStarted(how="input"))
            self._trial.record(TurnEnded(error=error))
            return False
        return True

    async def _let_work_finish(self) -> None:
        """Waits for what a turn has left running. The trial's timeout stands still meanwhile."""
        while self._process:
            self._stop_deadline()
            await self._process.await_leftovers(last=False)
            self._run_deadline()
            if not await self._restart_the_app():
                break

    async def _restart_the_app(self) -> bool:
        """A server that is killed after its reply is started again, though nobody calls it."""
        if self._scenario.entry_kind != "app" or not (self._process and self._process.struck):
            return False
        try:
            await self._live_process()
        except CannotLoad as error:
            self._did_not("restart", error)
            return False
        self._stop_deadline()
        await self._trial.sequencer.skip(*_RECOVERY_WAIT_S)
        return True

    async def _retire(
        self, process: AgentProcess, *, doubt: bool = True, run_on: bool = False
    ) -> None:
        """Stops it once its work is done. The trial's timeout stands still meanwhile."""
        running = self._deadline is not None and not self._deadline.done()
        self._stop_deadline()
        if (cut_off := await process.await_leftovers(last=True, run_on=run_on)) and doubt:
            self._trial.doubt("background_work", cut_off)
        if running:
            self._run_deadline()
        await process.stop()

    async def _run_turn(self, turn: int, reopened_by: TurnFault | None = None) -> bool:
        """True if its last attempt returned, or if the caller gave it up for the next."""
        takeover, resumes = False, 0
        is_sent = reopened_by is not None
        on_error: str = self._scenario.on_error
        while True:
            was_sent_before, is_sent = is_sent, True
            ended = await self._attempt(turn, takeover=takeover, reopened_by=reopened_by)
            takeover, reopened_by = True, None
            healed = await self._trial.injector.heal()
            if healed and "on_error" not in self._scenario.model_fields_set:
                on_error = "retry"
            if ended is None and self._process and self._process.abandons_the_turn:
                is_last = turn == len(self._scenario.turns)
                self._trial.record(TurnAbandoned(sent_again=is_last))
                if not is_last:
                    return True
                takeover = False
            if ended is None:
                continue
            if self._caller:
                on_error = await self._after_a_reply(ended, was_sent_before, resumes)
            if ended.error is None:
                return True
            if (
                on_error not in ("resume", "retry")
                or resumes == MOST_RESUMES
                or self._trial.in_doubt
                or self._trial.calls.is_refused_for_good
            ):
                return False
            resumes += 1
            if self._process and on_error == "resume":
                await self._retire(self._process)

    async def _after_a_reply(self, ended: TurnEnded, was_sent_before: bool, tries: int) -> str:
        """Returns what an entry's caller does about an error, in the words of `on_error`."""
        assert self._caller is not None
        scenario = self._scenario
        is_stated = "on_error" in scenario.model_fields_set
        on_error = scenario.on_error if is_stated else "retry"
        is_last = tries == MOST_RESUMES or on_error not in ("resume", "retry")
        resends = self._caller.take_reply(
            ended, was_sent_before=was_sent_before, is_last_try=is_last
        )
        if scenario.entry_kind == "script" and self._process:
            await self._retire(self._process)  # Each run of a script is a process.
        if resends and not is_last:
            self._stop_deadline()
            await self._trial.sequencer.skip(*BACK_OFF_S[tries])
            self._run_deadline()
        return on_error if resends else "fail"

    async def _attempt(
        self, turn: int, *, takeover: bool, reopened_by: TurnFault | None
    ) -> TurnEnded | None:
        """None if a fault ended the process, or cancelled the run."""
        if failed := self._failed_start:
            self._failed_start = None
            return self._did_not("start", failed)
        try:
            process = await self._live_process()
        except CannotLoad as error:
            return self._did_not("restart", error)
        self._in_turn, process.is_cancelling, process.abandons_the_turn = True, False, False
        if reopened_by and isinstance(process, GraphProcess):
            ended = await process.reopen(turn, self._input, reopened_by)
        else:
            ended = await process.run_turn(turn, self._input, takeover=takeover)
        while self._queued and ended and not ended.error:
            ended = await process.run_turn(turn, self._input, takeover=not self._queued.pop(0))
        self._in_turn = False
        if process.is_cancelling and process.alive:
            return await self._after_cancelling(process, ended)
        if ended is None and not process.struck:
            return self._died(process.death(), process.ended.result().output[-4000:] or None)
        return ended

    async def _after_cancelling(
        self, process: AgentProcess, ended: TurnEnded | None
    ) -> TurnEnded | None:
        """A thread cannot be cancelled, so the tool that it runs is let finish."""
        if ended and not ended.error:
            self._trial.doubt("not_cancelled", "the run had ended before it could be cancelled")
        rest = self._trial.sequencer.rest()
        await self._trial.sequencer.first_of(rest, process.ended)
        rest.cancel()
        return ended

    def _did_not(self, verb: str, error: CannotLoad) -> TurnEnded:
        """It loads with no faults, so this is what a fault has done to it."""
        text = str(error).strip()
        last_line = text.rpartition("\n")[2]
        return self._died(f"the agent did not {verb}: {last_line}", text)

    def _died(self, error: str, details: str | None) -> TurnEnded:
        ended = TurnEnded(error=error, traceback=details)
        for event in reversed(self._trial.events):
            if isinstance(event, NodeStarted) and event.process == len(self._trial.processes):
                ended.node, ended.source = event.node, event.source
                break
        self._trial.record(ended)
        return ended

    async def _live_process(self) -> AgentProcess:
        while self._process is None or not self._process.alive or self._process.struck:
            if self._process:
                await self._process.stop()
            self._process = None
            self._process = await self._start_process()
        return self._process

    async def _start_process(self) -> AgentProcess:
        """Starting takes our time, so it has its own limit and the trial's timeout stands still."""
        self._stop_deadline()
        limit_s = self._scenario.start_timeout
        if self._trial.processes:
            limit_s = min(limit_s, self._scenario.timeout + 30 + 5 * self._slowest_start_s)
        process = self._new_process()
        began = time.monotonic()
        try:
            async with asyncio.timeout(None if self._place.spec.debugger else limit_s):
                await process.start()
        except TimeoutError:
            await process.kill()
            output = process.last_words()[-4000:]
            hint = " (`start_timeout`)" if limit_s == self._scenario.start_timeout else ""
            raise CannotLoad(f"{output}\nit was not ready after {limit_s:.0f} s{hint}") from None
        except CannotLoad:
            await process.kill()
            raise
        await self._trial.injector.end_the_start()
        self._slowest_start_s = max(self._slowest_start_s, process.load_s, time.monotonic() - began)
        self._run_deadline()
        return process

    def _new_process(self) -> AgentProcess:
        if self._scenario.command is None:
            return GraphProcess(self._trial, self._place, self._thread)
        from graphchaos.trial.command_process import CommandProcess

        return CommandProcess(self._trial, self._place)

    async def _run_second_worker(self, from_its_input: bool) -> None:
        first = self._process
        if first is None or not self._in_turn:
            return self._doubt_race("the first was not in a turn at that point")
        if self._scenario.manifest:  # The Agent Server has one run of a thread going at a time.
            return self._queued.append(from_its_input)
        try:
            second = await self._start_process()
        except CannotLoad as error:
            self._run_deadline()
            self._trial.doubt("no_second_worker", f"the second worker did not start: {error}")
            return None
        # A command's tasks cannot be seen, and a second input makes tasks of its own.
        if self._scenario.graph and not from_its_input:
            self._races.append((self._trial.turn, first.number, second.number))
        await second.run_turn(self._trial.turn, self._input, takeover=not from_its_input)
        return await self._retire(second)

    def _run_deadline(self) -> None:
        sequencer = self._trial.sequencer
        self._stop_deadline()
        self._deadline_set_at = sequencer.now()
        self._deadline = sequencer.timer(self._time_left, last_resort=True)
        self._deadline.add_done_callback(self._on_deadline)

    def _stop_deadline(self) -> None:
        if self._deadline and self._deadline.cancel():
            self._time_left -= self._trial.sequencer.now() - self._deadline_set_at

    def _on_deadline(self, deadline: asyncio.Future[None]) -> None:
        if not deadline.cancelled():
            self._run_out_of_time()

    def _run_out_of_time(self) -> None:
        if not self._overdue.done():
            self._overdue.set_result(None)

    async def _end_processes(self) -> None:
        self._stop_deadline()
        self._trial.injector.stop_windows()
        for process in self._trial.processes:
            if not process.ended.done():
                await process.kill()
        self._trial.sequencer.workers.clear()

    async def _await_late_requests(self) -> None:
        """A request that outlives its client is still applied, and the verdict must count it."""
        trial = self._trial
        self._let_late_requests_in()
        links = [fault for fault in trial.faults if isinstance(fault, LinkFault)]
        held_s = max((fault.holds_requests_s for fault in links), default=0.0)
        began = time.monotonic()
        while (waited := time.monotonic() - began) < _LATE_REQUESTS_TIMEOUT_S + held_s:
            if trial.sequencer.busy:
                await asyncio.sleep(0 if trial.sequencer.skip_ahead() else 0.002)
            elif any(waited < (held_s if c.bad_link else 0.2) for c in trial.calls.unarrived):
                await asyncio.sleep(0.005)
            else:
                return
        trial.doubt("unfinished_request", "a request was still being served when the trial ended")
