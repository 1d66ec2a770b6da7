"""Rules that span several keys of a scenario."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterator

from graphchaos.formats import points
from graphchaos.formats.values import Invalid, suggest
from graphchaos.plugin.faults import (
    Fault,
    LinkFault,
    ProcessFault,
    RequestFault,
    ServerFault,
    ServiceFault,
)
from graphchaos.plugin.services import CHECKPOINTER, HttpService, undeclared
from graphchaos.scenario import variables
from graphchaos.scenario.entry import input_problems
from graphchaos.scenario.model import OWN_MODE, REPLY, SERVERS, Scenario
from graphchaos.scenario.plugged import problems_of

GRAPH_ONLY = ("config", "context", "invoke", "answers", "answer_script", "stream", "store")
_NO_WIRE = "a {} has no link, body or path for this fault to use"


def contradictions(scenario: Scenario, *, needs_agent: bool) -> Iterator[Invalid]:
    if needs_agent and scenario.target is None and scenario.command is None:
        yield Invalid("a scenario needs one of 'graph', 'entry' and 'command'")
    yield from _target(scenario)
    yield from _hosts(scenario)
    for family in scenario.explore or ():
        if family.lower() not in (known := ["all", *scenario.registry.strategies]):
            yield Invalid(f"'{family}' is no family. {suggest(family, known)}", "explore")
    yield from _expectations(scenario)
    yield from _variables(scenario)
    aimed_at = scenario.model_copy(update={"services": scenario.services_under(scenario.faults)})
    for index, fault in enumerate(scenario.faults):
        for problem in _fault(aimed_at, fault):
            yield Invalid(str(problem), "faults", index, *problem.at)
        asking = functools.partial(fault.problems, aimed_at)
        yield from problems_of(f"the fault {fault.type}", asking, "faults", index)


def _target(scenario: Scenario) -> Iterator[Invalid]:
    stated = scenario.model_fields_set
    given = [key for key in ("graph", "entry", "command") if getattr(scenario, key) is not None]
    if given[1:]:
        yield Invalid(f"give '{given[0]}' or '{given[1]}', not both", given[1])
    if scenario.headers and scenario.entry_kind != "app":
        yield Invalid("'headers' are for an entry whose inputs are requests", "headers")
    if {"input", "inputs"} <= stated:
        yield Invalid("give 'input' or 'inputs', not both", "inputs")
    if scenario.entry:
        yield from _entry(scenario)
        return
    if scenario.command is None:
        if OWN_MODE in scenario.modes:
            problem = "'own' is the mode of a command or an entry. Use sync, async or exit."
            yield Invalid(problem, "durability")
        configurable = scenario.config.get("configurable") or {}
        if not isinstance(configurable, dict):
            yield Invalid("should be a mapping of keys", "config", "configurable")
        elif "thread_id" in configurable:
            problem = "every trial has a new thread id; ${thread} holds it"
            yield Invalid(problem, "config", "configurable", "thread_id")
        return
    for key in stated.intersection(GRAPH_ONLY):
        yield Invalid(f"'{key}' applies to a graph, not to a command", key)
    if scenario.modes != [OWN_MODE]:
        yield Invalid("a command picks its own durability, so its one mode is 'own'", "durability")
    if scenario.checkpointer not in (None, "own", *SERVERS):
        yield Invalid("a command makes its own saver. Give it a file in ${tmp}.", "checkpointer")
    for name, service in scenario.services.items():
        if service.needs_graph:
            yield Invalid(
                f"a {service.kind} service needs a graph, not a command", "services", name
            )


def _entry(scenario: Scenario) -> Iterator[Invalid]:
    assert scenario.entry_kind is not None
    for key in scenario.model_fields_set.intersection(GRAPH_ONLY):
        yield Invalid(f"'{key}' applies to a graph. An entry's own code decides that.", key)
    if scenario.checkpointer not in (None, "own", *SERVERS):
        yield Invalid("an entry keeps its own saver, or has none", "checkpointer")
    for index, input in enumerate(scenario.turns):
        at: tuple[str | int, ...] = ("inputs", index) if scenario.inputs else ("input",)
        for problem in input_problems(scenario.entry_kind, input):
            yield Invalid(str(problem), *at, *problem.at)


def _hosts(scenario: Scenario) -> Iterator[Invalid]:
    owners: dict[str, str] = {}
    for name, service in scenario.services.items():
        for host in getattr(service, "hosts", None) or ():
            if owners.setdefault(host, name) != name:
                yield Invalid(
                    f"{host} is a host of '{owners[host]}' too", "services", name, "hosts"
                )


def _expectations(scenario: Scenario) -> Iterator[Invalid]:
    expect, observe = scenario.expect, scenario.observe
    checks = scenario.registry.checks
    for name, setting in expect.stated.items():
        if setting is not None:
            asking = functools.partial(checks[name].problems, setting, scenario)
            yield from problems_of(f"the check {name}", asking, "expect", name)
    if isinstance(observe.breakers, dict):
        yield from undeclared(observe.breakers, scenario, "observe", "breakers")
    for mode, known in scenario.known_failures.items():
        for check in known:
            if check not in checks:
                hint = suggest(check, checks)
                yield Invalid(f"unknown check '{check}'. {hint}", "known_failures", mode)
            elif expect.setting(check) is None:
                yield Invalid(f"'{check}' is not turned on in expect", "known_failures", mode)


def _variables(scenario: Scenario) -> Iterator[Invalid]:
    known = {"thread", "tmp", "port"}
    known |= {f"{name}.url" for name, spec in scenario.services.items() if spec.has_url}
    known |= {f"{name}.{p}" for name, spec in scenario.services.items() for p in spec.url_parts}
    if scenario.checkpointer in SERVERS:
        known |= {f"{CHECKPOINTER}.{part}" for part in variables.SERVER_PARTS}
    expanded = scenario.model_dump(include=set(variables.EXPANDED_KEYS))
    for name, at in variables.references(expanded):
        if name.startswith(REPLY) and at == ("command", "poll", "path"):
            continue
        if name.startswith(REPLY) and scenario.entry and at[0] == "inputs" and at[1] != 0:
            continue
        if name.startswith("env."):
            if name.removeprefix("env.") not in os.environ:
                yield Invalid(f"${{{name}}}: that variable is not set", *at)
        elif name not in known:
            hint = suggest(name, known | {f"env.{name}"})
            yield Invalid(f"unknown variable ${{{name}}}. {hint} $${{ gives a plain ${{.", *at)


def _fault(scenario: Scenario, fault: Fault) -> Iterator[Invalid]:
    last = len(scenario.turns)
    turns = fault.turns if isinstance(fault, ServiceFault) else [getattr(fault, "turn", None)]
    if any(turn and turn > last for turn in turns or ()):
        key = "turns" if isinstance(fault, ServiceFault) else "turn"
        yield Invalid(f"the scenario's last turn is {last}", key)
    if isinstance(fault, ProcessFault):
        yield from _point(scenario, fault.at, "at")
        service = scenario.services.get(points.parse(fault.at).subject)
        if fault.path and service and not isinstance(service, HttpService):
            yield Invalid(f"a {service.kind} has no path. 'when' selects by its arguments.", "path")
    if isinstance(fault, ServerFault):
        yield from _point(scenario, fault.at, "at") if fault.at else ()
        if fault.service != CHECKPOINTER:
            yield from undeclared([fault.service], scenario, "service")
        elif scenario.checkpointer not in SERVERS:
            yield Invalid(f"this saver has no server. Set checkpointer to {SERVERS[0]}.", "service")
    if isinstance(fault, ServiceFault):
        if isinstance(fault.from_, str):
            yield from _point(scenario, fault.from_, "from")
        if fault.service == CHECKPOINTER:
            yield from _checkpointer_fault(scenario, fault)
        else:
            yield from _service_fault(scenario, fault)


def _point(scenario: Scenario, name: str, key: str) -> Iterator[Invalid]:
    point = points.parse(name)
    if point.kind == "service":
        yield from undeclared([point.subject], scenario, key)
    elif scenario.entry and point.kind == "interrupt":
        problem = "an entry answers its own interrupts, in a later input. Use between_turns."
        yield Invalid(problem, key)
    elif scenario.command and name != points.BETWEEN_TURNS:
        yield Invalid("a command has only SERVICE:received, :applied and :effect points", key)


def _checkpointer_fault(scenario: Scenario, fault: ServiceFault) -> Iterator[Invalid]:
    if isinstance(fault, LinkFault):
        if scenario.checkpointer not in SERVERS:
            yield Invalid(f"only a server has a link. Set checkpointer to {SERVERS[0]}.", "service")
    elif not isinstance(fault, RequestFault) or fault.write_delay_s is None or scenario.command:
        yield Invalid("a checkpointer takes down, toxic and, for a graph, latency", "type")
    else:
        for key in fault.model_fields_set & {"path", "when"}:
            yield Invalid(f"a checkpoint write has no '{key}'", key)


def _service_fault(scenario: Scenario, fault: ServiceFault) -> Iterator[Invalid]:
    service = scenario.services.get(fault.service)
    if service is None:
        yield from undeclared([fault.service], scenario, "service")
    elif not isinstance(fault, RequestFault) or fault.needs_http:
        if not (isinstance(service, HttpService) and service.has_url):
            yield Invalid(_NO_WIRE.format(service.kind), "type")
    elif fault.path and not isinstance(service, HttpService):
        yield Invalid(_NO_WIRE.format(service.kind), "type")
