"""Stands between the agent and one stdio server, and makes each call a request to the gate.

Its threads are known to the scheduler. One that waits for the server looks busy, so that neither
the order of tasks nor the clock moves on meanwhile.
"""

from __future__ import annotations

import _thread
import os
import select
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from graphchaos.formats.protocol import CallRan, CallReply
from graphchaos.history.events import Doubt
from graphchaos.history.json_data import describe
from graphchaos.worker.base import clock
from graphchaos.worker.base.context import SENDER, Sender, current_sender
from graphchaos.worker.order.holds import ThreadHold, run_blocking
from graphchaos.worker.order.parking import Wait
from graphchaos.worker.probes.mcp.senders import give_up
from graphchaos.worker.state import WorkerState
from graphchaos_fakes.mcp import messages
from graphchaos_fakes.mcp.framing import Lines
from graphchaos_fakes.mcp.messages import FAILED, READ_ONLY, Catalogue, Message, Work

START_PATIENCE_S = 5.0
# Shorter, since the server may itself be waiting for the agent, or for another service.
_CALL_PATIENCE_S = 1.0
_LISTING_TIMEOUT_S = 60.0


def in_a_thread(worker: WorkerState, work: Callable[..., object], *args: Any) -> threading.Thread:
    def run() -> None:
        try:
            work(*args)
        except Exception as error:  # The agent would hang, and be blamed for it.
            message = f"the relay to an MCP server raised {describe(error)}"
            worker.channel.record(Doubt(reason="probe", message=message), flush=True)

    thread = threading.Thread(target=run, name="graphchaos-mcp", daemon=True)
    thread.start()
    return thread


@contextmanager
def awaiting_the_server(worker: WorkerState, patience_s: float) -> Iterator[None]:
    worker.scheduler.awaiting_children[_thread.get_ident()] = clock.real_monotonic() + patience_s
    try:
        yield
    finally:
        del worker.scheduler.awaiting_children[_thread.get_ident()]


def _lines(worker: WorkerState, fd: int, *alarms: int) -> Iterator[bytes]:
    """Until its end, or until it has nothing and one of `alarms` is readable."""
    lines = Lines()
    os.set_blocking(fd, False)
    with suppress(BlockingIOError):
        while worker.scheduler.block(Wait(None, dict.fromkeys((fd, *alarms), select.POLLIN))):
            if not (data := os.read(fd, 1 << 16)):
                break
            yield from lines.feed(data)
    if lines.rest:
        yield bytes(lines.rest)


class PipeWriter:
    """The writing end of a pipe, which several threads share."""

    def __init__(self, fd: int) -> None:
        self._fd: int | None = fd
        self._lock = _thread.allocate_lock()
        os.set_blocking(fd, True)

    def write(self, data: bytes) -> None:
        with self._lock, suppress(BrokenPipeError):
            while data and self._fd is not None:
                data = data[os.write(self._fd, data) :]

    def close(self) -> None:
        with self._lock:
            if self._fd is not None:
                os.close(self._fd)
            self._fd = None


@dataclass
class _Question:
    """A request that the server has been sent."""

    is_held: bool  # Its response is not for the agent yet, or at all.
    line: bytes = b""
    over: _thread.LockType = field(default_factory=_thread.allocate_lock)

    def wait(self, worker: WorkerState, patience_s: float, timeout_s: float = -1) -> Message | None:
        with awaiting_the_server(worker, patience_s):
            self.over.acquire(timeout=timeout_s)
        response: Message | None = messages.decode(self.line)
        return response


class _Ended(Exception):
    pass


class StdioRelay:
    def __init__(
        self,
        worker: WorkerState,
        service: str,
        to_server: PipeWriter,
        to_agent: PipeWriter,
        *,
        kill: Callable[[], None],
        doubt: Callable[[str], None],
    ) -> None:
        self._service, self._to_server, self._to_agent = service, to_server, to_agent
        self._worker, self._kill, self._doubt = worker, kill, doubt
        self._starter = current_sender()
        self._written: list[tuple[bytes, Sender]] = []
        self._catalogue = Catalogue()
        self._questions: dict[Any, _Question] = {}  # These two are by JSON-RPC id.
        self._senders: dict[Any, Sender] = {}
        self._holds: set[ThreadHold] = set()
        self._calls: list[threading.Thread] = []
        self._ended = False

    def note_writer(self, data: bytes) -> None:
        """Called by whoever writes to the server, as it does."""
        if b'"method"' in data:
            self._written.append((data, current_sender()))

    def _sender_of(self, line: bytes) -> Sender:
        for index, (data, writer) in enumerate(self._written):
            if data in line or line in data:
                is_last = data in line or data.endswith(line)
                del self._written[: index + is_last]
                return writer if is_last else Sender(writer.task, writer.source)
        return Sender(self._starter.task, self._starter.source)

    def pass_up(self, from_agent: int, exited: int) -> None:
        """Until the agent closes its end or the server exits, and the calls are over."""
        latest = threading.Event()  # Set once the latest call has been announced.
        latest.set()
        for line in _lines(self._worker, from_agent, exited):
            message, sender = messages.decode(line), self._sender_of(line)
            if work := messages.work_in(message):
                self._senders[message["id"]] = sender
                turn = (latest, latest := threading.Event())
                self._calls = [call for call in self._calls if call.is_alive()]
                self._calls.append(
                    in_a_thread(self._worker, self._call, line, message, work, sender, *turn)
                )
            else:
                self._keep_house(line, message)
        self._join_calls()

    def _join_calls(self) -> None:
        for call in self._calls:
            call.join()

    def _keep_house(self, line: bytes, message: Any) -> None:
        if messages.is_batch_of_work(message):
            self._doubt(f"{self._service} was sent {messages.BATCH}")
        elif isinstance(message, dict) and message.get("method") == "notifications/cancelled":
            self._cancel(messages.part(message, "params").get("requestId"))
        if messages.is_request(message) and message["method"] != messages.ENDLESS:
            in_a_thread(
                self._worker,
                self._ask(line, message, is_held=False).wait,
                self._worker,
                START_PATIENCE_S,
            )
        else:
            self._to_server.write(line)

    def _cancel(self, id: Any) -> None:
        if isinstance(id, str | int | float):
            if sender := self._senders.get(id):
                give_up(self._worker, sender)
            if question := self._questions.pop(id, None):  # It need never be answered.
                question.over.release()

    def _ask(self, line: bytes, message: Message, *, is_held: bool = True) -> _Question:
        question = _Question(is_held)
        with self._worker.scheduler.lock:
            if not self._ended:
                question.over.acquire()
                self._questions[message["id"]] = question
        self._to_server.write(line)
        return question

    def pass_down(self, from_server: int) -> None:
        """Until the server has closed its end."""
        for line in _lines(self._worker, from_server):
            message = messages.decode(line)
            question = None
            if messages.is_response(message):
                question = self._questions.pop(message["id"], None)
            if question is None or not question.is_held:
                self._to_agent.write(line)
            if question:
                question.line = line
                question.over.release()
        with self._worker.scheduler.lock:
            self._ended = True
            while self._questions:
                self._questions.popitem()[1].over.release()

    def finish(self, *, was_killed: bool) -> None:
        """Once the server has ended. What it answered before it left still reaches the agent."""
        if was_killed:
            with self._worker.scheduler.lock:
                for hold in list(self._holds):
                    self._holds.remove(hold)
                    hold.release()
        self._join_calls()

    def _call(
        self,
        line: bytes,
        message: Message,
        work: Work,
        sender: Sender,
        earlier: threading.Event,
        announced: threading.Event,
    ) -> None:
        SENDER.set(sender)
        try:
            earlier.wait()
            headers = self._hints(work.operation, message) if work.is_tool else {READ_ONLY: "true"}
            reads = READ_ONLY in headers

            def send() -> int:
                more = {"arguments": work.body, "headers": headers, "performs": True}
                calls = self._worker.calls
                call = calls.announce(self._service, "CALL", work.operation, timeout=0, **more)
                announced.set()
                return call

            ruling, answer = self._consult(send), b""
            if ruling.action == "run":
                answer, ran = self._run(ruling.call, line, message, reads=reads)
                ruling = self._consult(lambda: self._report(ran))
                # The failure is the server's own, and not a fault's.
                if ruling.action == "raise" and ruling.value[0] == ran.status:
                    ruling = CallReply(ruling.call, "return")
            self._deliver(ruling, message, answer)
        except _Ended:
            pass
        finally:
            announced.set()
            if self._senders.get(message["id"]) is sender:  # A client may use an id again.
                self._senders.pop(message["id"], None)

    def _hints(self, tool: str, call: Message) -> dict[str, str]:
        catalogue = self._catalogue
        question = None if catalogue.knows(tool) else catalogue.question(call)
        while question:
            asked = self._ask(messages.encode(question) + b"\n", question)
            question = catalogue.learn(
                question, asked.wait(self._worker, START_PATIENCE_S, _LISTING_TIMEOUT_S)
            )
        return catalogue.hints(tool)

    def _consult(self, send: Callable[[], int]) -> CallReply:
        """Waits for the gate, unless the server is killed first."""
        holds, scheduler = self._holds, self._worker.scheduler

        class Breakable(ThreadHold):
            def __init__(self, timeout: float | None = None) -> None:
                super().__init__(scheduler.block, timeout)
                holds.add(self)

            async def wait(self) -> None:
                await super().wait()
                with scheduler.lock:
                    if self not in holds:
                        raise _Ended
                    holds.remove(self)

        return run_blocking(self._worker.calls.exchange(send, Breakable))

    def _run(
        self, call: int, line: bytes, message: Message, *, reads: bool
    ) -> tuple[bytes, CallRan]:
        if self._ended:
            return b"", CallRan(call, raised=True, status=FAILED)
        question = self._ask(line, message)
        response = question.wait(self._worker, _CALL_PATIENCE_S)
        if response is None:
            if not reads:
                tool = messages.part(message, "params").get("name")
                problem = "which may or may not have been applied"
                self._doubt(f"{self._service} gave no result for {tool}, {problem}")
            return b"", CallRan(call, raised=True, status=FAILED)
        return question.line, CallRan(
            call,
            raised=False,
            status=FAILED if messages.has_failed(response) else 200,
            body=messages.encode(messages.outcome(response)),
            applied=messages.was_applied(response),
            is_unknown=messages.may_have_been_applied(response),
        )

    def _deliver(self, ruling: CallReply, message: Message, answer: bytes) -> None:
        if ruling.action == "reset":
            self._kill()
        elif ruling.action == "return":
            self._to_agent.write(answer)
        else:
            response = messages.respond(message, messages.refusal(*ruling.value))
            self._to_agent.write(messages.encode(response) + b"\n")

    def _report(self, ran: CallRan) -> int:
        self._worker.channel.send(ran)
        return ran.call
