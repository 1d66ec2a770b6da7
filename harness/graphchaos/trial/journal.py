"""A trial's history as it is being made, with its clock."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager

from graphchaos.common.errors import HarnessError, UsageError
from graphchaos.formats import limits
from graphchaos.formats.hosts import NOT_HTTP_PORTS, SERVER_PORTS
from graphchaos.history.events import Doubt, Event
from graphchaos.plugin.registry import mishap
from graphchaos.scenario import Scenario
from graphchaos.trial.sequencer import Sequencer


class Journal:
    def __init__(self, scenario: Scenario, sequencer: Sequencer, shift_s: float) -> None:
        self.scenario = scenario
        self.sequencer = sequencer
        self.wall = time.time() + shift_s
        self.events: list[Event] = []
        self.turn = 0
        self.process_count = 0
        self.has_second_user = False
        self.cut_short: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._doubts: set[tuple[str, str]] = set()

    @property
    def in_doubt(self) -> bool:
        return bool(self._doubts)

    def record(self, event: Event, *, process: int | None = None, turn: int | None = None) -> None:
        event.t = self.sequencer.now()
        event.process = self.process_count if process is None else process
        event.turn = self.turn if turn is None else turn
        self.add(event)

    def add(self, event: Event) -> None:
        """For an event that has its time already."""
        self.events.append(event)
        if len(self.events) >= limits.TRIAL_EVENTS and not self.cut_short.done():
            message = f"the trial was stopped at the limit of {limits.TRIAL_EVENTS:,} events"
            self.stop("too_many_events", message)

    def remove(self, event: Event) -> None:
        latest_first = reversed(range(len(self.events)))
        del self.events[next(index for index in latest_first if self.events[index] is event)]

    def stop(self, reason: str, message: str) -> None:
        if not self.cut_short.done():
            self.cut_short.set_result(None)
        self.doubt(reason, message)

    @contextmanager
    def asking(self, plugin: str) -> Iterator[None]:
        """If it raises, the trial stops there: what the agent did next would be our doing."""
        try:
            yield
        except (HarnessError, UsageError):
            raise
        except Exception as error:
            self.stop("plugin_failed", f"the {plugin} raised {mishap(error)}")

    def doubt(self, reason: str, message: str, subject: str | None = None) -> Doubt | None:
        """None if the history has it already."""
        if (reason, message) in self._doubts:
            return None
        self._doubts.add((reason, message))
        self.record(doubt := Doubt(reason=reason, message=message, subject=subject))
        return doubt

    def undeclared(self, address: str, source: str = "") -> Doubt | None:
        host, _, port = address.rpartition(":")
        for loopback in ("127.0.0.1", "[::1]"):
            host = "localhost" if host == loopback else host
        fixes = [f'allow: ["{address}"] to let it through']
        if kind := self.scenario.registry.kind_at(host):
            fixes.insert(0, f"services: [{kind}] to fake it")
        elif kind := SERVER_PORTS.get(port):
            fixes.insert(0, f"services: {{db: {{kind: {kind}}}}} and pass ${{db.url}} in `env`")
        elif port in NOT_HTTP_PORTS:
            fixes[0] += " to a server for tests, since we have no fake for it"
        elif host:
            name = host if port in ("80", "443", "*") else f"{host}:{port}"
            fixes.insert(0, f'services: {{api: {{kind: http, hosts: "{name}"}}}} to fake it')
        if any(why == "undeclared_address" and fixes[0] in text for why, text in self._doubts):
            return None
        where = f" at {source}" if source else ""
        message = f"the agent tried {address}{where}, which is not declared, and was refused."
        return self.doubt("undeclared_address", f"{message} Add {', or '.join(fixes)}.", address)
