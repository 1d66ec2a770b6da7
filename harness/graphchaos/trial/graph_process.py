"""A worker: our own process, which loads the user's graph or entry."""

from __future__ import annotations

import asyncio
import functools
import json
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from graphchaos.common.errors import HarnessError
from graphchaos.formats import protocol
from graphchaos.formats.results import Graph
from graphchaos.history import events
from graphchaos.plugin.faults import ProcessFault, TurnFault
from graphchaos.plugin.services import CHECKPOINTER
from graphchaos.processes.children import Wire
from graphchaos.processes.stock import Stock, TemplateStep
from graphchaos.trial.channel_client import ChannelClient
from graphchaos.trial.injector import FaultState
from graphchaos.trial.leftovers import LeftoverWait
from graphchaos.trial.process import AgentProcess, CannotLoad
from graphchaos.trial.state import TrialState
from graphchaos.trial.trial_resources import BeginAgain, TrialResources
from graphchaos_fakes import Request
from graphchaos_reports.words import short_path

_WORTH_A_TEMPLATE = 20  # Modules, while there are only a few runs to come.
_EXIT_TIMEOUT_S = 2.0  # For the agent's threads and exit hooks, after its last turn.
_ANSWER_TIMEOUT_S = 3.0  # Native code that keeps the interpreter lock lets no answer out.
_STACK_TIMEOUT_S = 0.2  # The client's own timeout is running meanwhile.


@dataclass
class Thread:
    """What one process of a trial must hand on to the next."""

    heads: dict[int, str | None] = field(default_factory=dict)  # Each turn's starting checkpoint.
    askers: dict[str, str] = field(default_factory=dict)
    questions: protocol.Questions = field(default_factory=protocol.Questions)
    graph: Graph | None = None
    take_cookies: Callable[[list[str]], None] = lambda _: None
    delegated: set[tuple[str, str | None]] = field(default_factory=set)  # Service, fingerprint.


class GraphProcess(AgentProcess):
    def __init__(self, trial: TrialState, resources: TrialResources, thread: Thread) -> None:
        super().__init__(trial, resources.calendar_s(trial.process_count + 1))
        self.trial = trial
        trial.processes.append(self)
        self._resources = resources
        self._thread = thread
        self._wire: Wire | None = None
        self._stock: Stock | None = None
        self._graph_name = ""
        self._link: TemplateStep | None = None
        self._report: protocol.Idle | None = None
        self._last_waits: dict[int, int] = {}
        self._commands_sent = 0
        self._answer: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        self._channel_clients: list[ChannelClient] = []
        self._leftovers = LeftoverWait(trial, self)
        # An app may start work of its own, such as that which it had accepted before a restart.
        self._may_have_work = trial.scenario.entry_kind == "app"
        self._held: asyncio.Future[str | None] = asyncio.get_running_loop().create_future()
        self._lines: dict[int, asyncio.Future[str | None]] = {}  # By the thread that was asked of.
        self._stacks: deque[asyncio.Future[str | None]] = deque()
        self._put_off: dict[str, list[FaultState]] = {}  # By the point at which they strike.
        trial.sequencer.workers.append(self)

    @property
    def idle(self) -> protocol.Idle | None:
        report = self._report
        return (
            report
            if report and self.alive and report.commands_seen == self._commands_sent
            else None
        )

    def tell(self, command: object) -> None:
        if self._wire and self.alive:
            self._commands_sent += 1
            self._wire.send(command)

    def catch_up(self) -> None:
        if self._wire:
            self._wire.pump()

    async def start(self) -> None:
        """A fault's time stands still meanwhile, or a slow start would sit the fault out.

        It runs again once the agent calls or waits, since that may be for the fault to end.
        """
        sequencer = self.trial.sequencer
        if not any(other.alive for other in self.trial.processes if other is not self):
            sequencer.pause_timers()
        try:
            await self._load()
        finally:
            sequencer.resume_timers()

    async def _load(self) -> None:
        place = self._resources
        job = place.job(self.number, self._thread.askers)
        job.questions = self._thread.questions
        self._stock, most = place.stock(job)
        self._graph_name = place.recipe.name
        generation = self.number - 1 + place.spec.repeat
        while True:
            starting = place.shared.launcher.worker(
                place.recipe, generation, place.env, self._stock, most
            )
            child, self._link = await starting
            self.load_s = self._link.load_s if self._link else 0.0
            self.adopt(child)
            if place.spec.debugger:
                child.output.echo = functools.partial(place.spec.debugger.echo, self.number)
            self._wire = Wire(child.control, self._on_message)
            self.lazy_writes, job.offset = job.lazy_writes, self.trial.sequencer.offset
            self._wire.send(job)
            answer = await self._next_answer()
            if not isinstance(answer, protocol.StaleTemplate):
                break
            self._wire.close()
            self.disown()
        if isinstance(answer, protocol.LoadFailed):
            self.cause = "stopped"
            raise (HarnessError if answer.unsupported else CannotLoad)(answer.message)
        if answer is None and not self.struck:
            raise CannotLoad(f"{self.death()}\n{self.ended.result().output[-4000:]}")

    def last_words(self) -> str:
        return super().last_words() or (self._stock.loading_output() if self._stock else "")

    def _distrust(self, stale: protocol.StaleTemplate) -> None:
        assert self._stock and self._link
        if not self._stock.distrust(self._link, stale):
            self._resources.shared.launcher.stop_forking(self._resources.recipe, stale.reason)
        if not stale.untouched:
            raise BeginAgain
        self._answer.set_result(stale)

    async def _next_answer(self) -> Any:
        await self.trial.sequencer.first_of(self._answer, self.ended)
        answer, self._answer = self._answer, asyncio.get_running_loop().create_future()
        return answer.result() if answer.done() else None

    async def run_turn(self, turn: int, input: Any, *, takeover: bool) -> events.TurnEnded | None:
        heads = self._thread.heads
        self.tell(protocol.RunTurn(turn, input, takeover and turn in heads, heads.get(turn)))
        return await self._next_answer()  # type: ignore[no-any-return]

    async def reopen(self, turn: int, input: Any, fault: TurnFault) -> events.TurnEnded | None:
        index = self.trial.injector.state(fault).index
        self.tell(protocol.ReopenTurn(turn, self._thread.heads.get(turn), index, input))
        return await self._next_answer()  # type: ignore[no-any-return]

    async def await_leftovers(self, *, last: bool, run_on: bool = False) -> str | None:
        has_work = self.alive and self._may_have_work
        return await self._leftovers.run(last=last, run_on=run_on) if has_work else None

    async def held_up(self, since: float) -> str | None:
        self.tell(protocol.AskHeld(since))
        either: list[asyncio.Future[Any]] = [self._held, self.ended]
        await asyncio.wait(either, timeout=_ANSWER_TIMEOUT_S, return_when=asyncio.FIRST_COMPLETED)
        return self._held.result() if self._held.done() else None

    async def line_of(self, thread: int) -> str | None:
        line = self._lines[thread] = asyncio.get_running_loop().create_future()
        self.tell(protocol.AskLine(thread))
        await asyncio.wait([line], timeout=_ANSWER_TIMEOUT_S)
        return line.result() if line.done() else None

    async def busy_stack(self) -> str | None:
        if not self.alive:
            return None
        self._stacks.append(stack := asyncio.get_running_loop().create_future())
        self.tell(protocol.AskStack())
        await asyncio.wait([stack], timeout=_STACK_TIMEOUT_S)
        return stack.result() if stack.done() else None

    async def stop(self) -> None:
        if self.alive:
            self.cause = self.cause or "stopped"
            self.tell(protocol.Finish())
            sequencer = self.trial.sequencer
            # A thread that nothing can wake will never end, so there is no use in waiting.
            stuck = sequencer.rest(lambda reports: all(report.stuck for report in reports))
            give_up_at = sequencer.now() + self.trial.scenario.timeout
            while True:
                late = sequencer.timer(_EXIT_TIMEOUT_S)
                await sequencer.first_of(self.ended, stuck, late)
                if late.cancel() or not self.trial.calls.background_trouble(self):
                    break
                if sequencer.now() >= give_up_at:
                    message = "the agent's thread may still have been retrying when it was stopped"
                    self.trial.doubt("background_work", message)
                    break
            stuck.cancel()
        await self.kill()

    def _release(self) -> None:
        if self in self.trial.sequencer.workers:
            self.trial.sequencer.workers.remove(self)
        if self._wire:
            self._wire.close()
        for state in (state for states in self._put_off.values() for state in states):
            state.begun = False  # It waits for the next arrival.
        for client in self._channel_clients:
            client.leave()
        # What a bad link was still keeping from it never arrived, whatever the gate sent.
        for number, received in self._last_waits.items():
            call = self.trial.calls.get(self.number, number)
            if call and call.bad_link and call.answered and not call.closed:
                call.close(self.trial.sequencer.now(), received)

    def _on_message(self, message: Any) -> None:
        self._report = None
        try:
            if isinstance(message, events.Event):
                self._on_event(message)
            else:
                self._on_notice(message)
        except Exception as error:
            self.trial.sequencer.fail(error)

    def _on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Doubt):
            if event.reason == "undeclared_address":
                self.trial.undeclared(event.subject or "", event.message)
            else:
                self.trial.doubt(event.reason, event.message, event.subject)
            return
        self.trial.add(event)
        if isinstance(event, events.Interrupted):
            self._thread.askers[event.id] = event.node
            self._thread.questions.places[event.id] = event.place
        elif isinstance(event, events.Answered) and event.entry is not None:
            self._thread.questions.entries[event.place] = event.entry
        elif isinstance(event, events.TurnStarted) and event.how == "input":
            self._thread.questions.forget(event.turn)
        elif isinstance(event, events.TurnCancelled):
            self._may_have_work = True
            self._answer.set_result(None)
        elif isinstance(event, events.ProcessReady | events.TurnEnded):
            self._may_have_work |= isinstance(event, events.TurnEnded)
            self._answer.set_result(event)

    def _on_notice(self, message: Any) -> None:
        trial = self.trial
        trial.sequencer.resume_timers()
        match message:
            case protocol.Idle():
                self._report, self._last_waits = message, message.waiting_on
                trial.sequencer.poke()
            case protocol.Reached():
                self._rule_on(message)
            case protocol.Called():
                self._on_call(message)
            case protocol.Sending():
                self.senders[message.service, message.port] = message
            case protocol.CallClosed():
                if call := trial.calls.get(self.number, message.call):
                    call.close(message.t, message.received)
                    if call.exchange and isinstance(call.exchange.client, ChannelClient):
                        call.exchange.client.leave()
            case protocol.CallGivenUp():
                if (call := trial.calls.get(self.number, message.call)) and not call.answered:
                    call.hang_up(message.t)
            case protocol.CallRan():
                call = trial.calls.get(self.number, message.call)
                assert call and call.exchange and isinstance(call.exchange.client, ChannelClient)
                call.exchange.client.ran(message)
            case protocol.CallDelegated():
                self.delegate(message.call)
            case protocol.StaleTemplate():
                self._distrust(message)
            case protocol.TurnHead():
                self._thread.heads[trial.turn] = message.checkpoint
            case protocol.CookiesSet():
                self._thread.take_cookies(message.headers)
            case protocol.Held():
                self._held.set_result(message.what)
            case protocol.SourceLine():
                if line := self._lines.pop(message.thread, None):
                    line.set_result(message.source)
            case protocol.BusyStack():
                self._stacks.popleft().set_result(message.digest)
            case protocol.Changed():
                trial.gates[message.service].note_unseen_write(self.number, message)
            case protocol.Surveyed():
                self._on_survey(message)
            case protocol.Noted():
                assert self._resources.spec.observer
                self._resources.spec.observer.hear(message)
            case protocol.Prompt():
                trial.sequencer.spawn(self._answer_prompt(message))
            case protocol.BreakpointSkipped():
                where = short_path(message.source)
                self._resources.shared.warn(f"{where}: breakpoint() stops only under --pdb.")
            case protocol.Fired():
                trial.injector.fired(trial.faults[message.fault], t=message.t)
            case protocol.NotReopened():
                self._answer.set_result(events.TurnEnded())
            case _:
                self._answer.set_result(message)

    async def _answer_prompt(self, prompt: protocol.Prompt) -> None:
        debugger, sequencer = self._resources.spec.debugger, self.trial.sequencer
        assert debugger and self._child and self._wire
        self._child.output.catch_up()
        sequencer.at_a_prompt = True
        answering = asyncio.ensure_future(debugger.answer(self.number, prompt))
        try:
            await sequencer.first_of(answering, self.ended)
        finally:
            sequencer.at_a_prompt = False
            answered = not answering.cancel()
        if answered:
            self._wire.send(answering.result())

    def delegate(self, call: int) -> None:
        made = self.trial.calls.get(self.number, call)
        if made and made.exchange and isinstance(made.exchange.client, ChannelClient):
            made.exchange.client.delegate()
            self._thread.delegated.add((made.service, made.event.fingerprint))

    def _on_survey(self, survey: protocol.Surveyed) -> None:
        if survey.nodes:
            self._thread.graph = Graph(
                nodes=survey.nodes,
                edges=survey.edges,
                all_nodes=survey.all_nodes,
                tools=survey.tools,
                tool_nodes=survey.tool_nodes,
            )
        elif self._stock:
            is_a_guess = self._resources.spec.observer is not None
            at_least = _WORTH_A_TEMPLATE if is_a_guess else 1
            self._stock.learn(survey.modules, self._graph_name, at_least)

    def _on_call(self, called: protocol.Called) -> None:
        call = self.trial.calls.announce(self, called)
        if called.arguments is not None:
            gate, body = self.trial.gates[called.service], json.dumps(called.arguments).encode()
            request = Request(called.method, called.target, headers=called.headers, body=body)
            undo = functools.partial(gate.fake.forget, request)
            client = ChannelClient(called, self.tell, self.trial.sequencer, undo)
            self._channel_clients.append(client)
            gate.admit(call, request, client)
            # The same call again may find its work done, and write nothing.
            client.delegated = (call.service, call.event.fingerprint) in self._thread.delegated

    def _rule_on(self, reached: protocol.Reached) -> None:
        assert self._wire is not None
        injector = self.trial.injector
        if (reached.point.kind, reached.point.subject) == ("service", CHECKPOINTER):
            return self._wire.send(
                protocol.Ruling(reached.id, delay_s=injector.write_delay(str(reached.point)))
            )
        names = reached.point.names
        due = [state for name in names for state in self._put_off.pop(name, [])]
        for state in injector.arrive(*names):
            if isinstance(state.fault, ProcessFault) and state.fault.holds_at not in names:
                self._put_off.setdefault(state.fault.holds_at, []).append(state)
            else:
                due.append(state)
        self._wire.send(protocol.Ruling(reached.id, hold=bool(due)))
        if due:
            self.trial.sequencer.spawn(self._hold(reached.id, due))
        return None

    async def _hold(self, id: int, due: list[FaultState]) -> None:
        self.tell(protocol.Release(id, fail_write=await self.trial.arrivals.strike(due, self)))
