"""Writes a history by hand, one step a call, and judges it."""

import copy
import dataclasses

from graphchaos.history import events
from graphchaos.history.log import History
from graphchaos.judging.baseline import Baseline
from graphchaos.judging.evidence import Evidence
from graphchaos.judging.history_view import HistoryView
from graphchaos.judging.judge import judge
from graphchaos.plugin.registry import registry
from graphchaos.scenario import Scenario

CHECKS = registry().checks
WALL = 1_800_000_000.0  # 2027-01-15T08:00:00Z
TICK_S = 0.0001  # Between one event and the next.
SERVICES = ["payments", "mail", "wikipedia", "arxiv", "openai"]


class Tape:
    """Starts in turn 1 of process 1. Each step returns the tape."""

    def __init__(self, **ready):
        self.events, self.faults = [], []
        self.t, self.process, self.turn = 0.0, 0, 0
        self._ready = {"channels": ["messages", "answer", "errors"]} | ready
        self._node = self._task = None
        self._requests = 0
        self.add(events.TrialStarted(wall=WALL, clock="fast", thread="t"))
        self._start_process(0)
        self.next_turn()

    def add(self, event):
        self.t += TICK_S
        event.t, event.process, event.turn = self.t, self.process, self.turn
        self.events.append(event)
        return self

    def wait(self, seconds):
        self.t += seconds
        return self

    def next_turn(self):
        self.turn += 1
        return self.add(events.TurnStarted(how="input"))

    def returns(self, **state):
        return self.add(events.TurnEnded(state=state))

    def raises(self, error="ValueError: no"):
        return self.add(events.TurnEnded(error=error, node=self._node))

    def times_out(self):
        return self.wait(60).add(events.TrialEnded(timed_out=True))

    def doubt(self, reason="undeclared_address"):
        return self.add(events.Doubt(reason=reason, message=f"doubt: {reason}"))

    def node(self, name, task=None, source="agent.py:1"):
        self.within(name, task)
        return self.add(events.NodeStarted(node=name, task=self._task, source=source))

    def within(self, name, task=None):
        """Goes back to a task that is still running."""
        self._node, self._task = name, task or f"0001.{name}.0000"
        return self

    def ends(self, status="ok"):
        error = "ValueError: no" if status == "error" else None
        return self.add(
            events.NodeEnded(node=self._node, task=self._task, status=status, error=error)
        )

    def logs(self, *entries, carried=()):
        written = {"entries": list(entries), "carried": list(carried)}
        return self.add(events.Logged(node=self._node, task=self._task, **written))

    def lost_reply(self):
        return self.struck(self.events[-1].service).reply(None, spoiled="reset")

    def breaker(self, state, *, at_end=False):
        task = None if at_end else self._task
        return self.add(events.BreakerSeen(service="wikipedia", state=state, task=task))

    def send(self, service="wikipedia", what="q", **fields):
        """A request. Those with the same `what` are identical."""
        self._requests += 1
        defaults = {"method": "GET", "path": "/", "body": what, "fingerprint": what}
        sender = {"id": self._requests, "node": self._node, "task": self._task}
        return self.add(events.Request(service=service, **sender, **defaults | fields))

    def reply(self, status=200, **fields):
        return self.add(events.Response(request=self._requests, status=status, **fields))

    def hang_up(self):
        return self.add(events.Hangup(request=self._requests))

    def get(self, service="wikipedia", what="q", **fields):
        return self.send(service, what, **fields).reply()

    def refused(self, status=503, service="wikipedia", what="q", retry_after=None, **fields):
        self.send(service, what, **fields).struck(service)
        return self.reply(status, retry_after_s=retry_after)

    def applied(
        self, service="payments", *, what=None, key=None, path="/", does=None, record=(), **identity
    ):
        """An effect whose reply has not been sent yet. `record` has more of its fields."""
        identity = identity or {"amount": 42}
        self.send(service, what or repr(identity), key=key, path=path)
        operation = does or ("charge" if service == "payments" else "send")
        fields = {"subject": f"{service} {operation}", "likely": "once", **dict(record)}
        fields |= {"service": service, "operation": operation, "identity": identity}
        return self.add(events.Effect(request=self._requests, **fields))

    def charge(self, **identity):
        return self.applied("payments", **identity).reply()

    def mail(self, **identity):
        return self.applied("mail", **identity).reply()

    def model(self, tokens=10, **fields):
        self.send("openai", **fields)
        spent = {"model": "m", "input": tokens - 1, "output": 1}
        return self.add(events.Tokens(request=self._requests, service="openai", **spent)).reply()

    def struck(self, service):
        """A fault hits the latest request."""
        fault = {"type": "status", "service": service, "code": 503}
        return self.fault(fault, service=service, request=self._requests)

    def fault(self, fault, *, fired=True, **where):
        if fault not in self.faults:
            self.faults.append(fault)
        event = events.FaultFired(fault=self.faults.index(fault), label=fault["type"], **where)
        return self.add(event) if fired else self

    def kill(self, at="payments:applied", how="resume", signal="KILL", restart_s=0.0):
        self.fault({"type": "kill", "at": at, "signal": signal}, point=at)
        return self.add(events.Signal(name=signal, point=at)).restart(how, restart_s)

    def restart(self, how="resume", restart_s=0.0):
        return self._start_process(restart_s).add(events.TurnStarted(how=how))

    def second_worker(self, at="node:charge:start"):
        return self.fault({"type": "second_worker", "at": at}, point=at).restart()

    def back_to(self, process):
        self.process = process
        return self

    def stores(self, operation, key, value=None, branch="", **fields):
        arguments = {"namespace": "team", "key": key, "value": value}
        return self.add(
            events.StoreCall(operation=operation, arguments=arguments, branch=branch, **fields)
        )

    def rewind(self, before="charge", **update):
        self.fault({"type": "rewind", "before": before, "update": update or None})
        return self.add(events.TurnStarted(how="rewind"))

    def _start_process(self, seconds):
        self.process += 1
        return (
            self.add(events.ProcessStarted()).wait(seconds).add(events.ProcessReady(**self._ready))
        )

    def story(self, assume=None):
        return HistoryView(History(copy.deepcopy(self.events)), assume=assume)


def swap_check(monkeypatch, name, judge):
    monkeypatch.setitem(CHECKS._loaded, name, dataclasses.replace(CHECKS[name], judge=judge))


def case(tape, usual=None, second=None, mode="sync", **keys):
    """`usual` and `second` are the baseline's runs. A tape with no faults is its own baseline."""
    usual = usual or (Tape().returns() if tape.faults else tape)
    keys = {"graph": "agent.py:graph", "services": SERVICES, "faults": tape.faults} | keys
    scenario = Scenario.model_validate(keys)
    baseline = Baseline(*(each.story(scenario.assume) for each in (usual, second or usual)))
    faults = scenario.faults if tape.faults else []
    return Evidence(tape.story(), baseline, scenario, mode, faults)


def judged(check, setting, tape, usual=None, **keys):
    """The judgement with only that check turned on."""
    expect = dict.fromkeys(CHECKS, False) | {check: setting}
    return judge(case(tape, usual, expect=expect, **keys))
