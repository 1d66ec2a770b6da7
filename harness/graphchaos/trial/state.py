"""What the parts of one trial share: its history, faults, gates and processes."""

from __future__ import annotations

import functools

from graphchaos.network.base import ProxyLink
from graphchaos.plugin.faults import Fault
from graphchaos.plugin.schedules import ScheduleFault
from graphchaos.scenario import Scenario
from graphchaos.trial.arrivals import Arrivals
from graphchaos.trial.call_tracker import CallTracker
from graphchaos.trial.gate import Gate
from graphchaos.trial.injector import FaultInjector
from graphchaos.trial.journal import Journal
from graphchaos.trial.process import AgentProcess
from graphchaos.trial.sequencer import Sequencer


class TrialState(Journal):
    def __init__(
        self, scenario: Scenario, faults: list[Fault], *, fast: bool, shift_s: float = 0.0
    ) -> None:
        self.processes: list[AgentProcess] = []
        self.calls = CallTracker(self, self.processes)
        super().__init__(scenario, Sequencer(fast=fast, traffic=self.calls.traffic), shift_s)
        # Copies, because the injector tells faults apart by identity and a list may repeat one.
        self.faults = [fault.model_copy() for fault in faults]
        self.links: dict[str, ProxyLink] = {}
        self.injector = FaultInjector(self, self.faults, self.calls, self.links)
        self.arrivals = Arrivals(self, self.injector)
        self.services = scenario.services_under(faults)
        self.gates = {
            name: Gate(self, self.calls, self.injector, self.arrivals, name, service)
            for name, service in self.services.items()
        }
        if director := next((f for f in self.faults if isinstance(f, ScheduleFault)), None):
            fired = functools.partial(self.injector.fired, director)
            self.sequencer.schedule = director.schedule(scenario.seed, fired)
