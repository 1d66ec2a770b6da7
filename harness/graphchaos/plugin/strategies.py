"""A strategy is a family of `explore --only`: the faults worth adding to a history."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from graphchaos.history.events import Interrupted, PointReached, Request, Response
from graphchaos.history.log import History
from graphchaos.plugin.faults import Fault
from graphchaos.plugin.services import HttpService, Service


class Arrival(NamedTuple):
    """One arrival at one point."""

    point: PointReached
    nth: int  # As a fault counts it.
    request: Request | None = None  # At `SERVICE:received`, if the service went on to act.
    response: Response | None = None

    @property
    def this_point(self) -> dict[str, Any]:
        """The settings that aim a process fault at this arrival."""
        return {"at": self.point.name} | ({"nth": self.nth} if self.nth > 1 else {})

    @property
    def this_request(self) -> dict[str, Any]:
        """The settings that aim a request fault at this request alone."""
        return {"service": self.point.at.subject, "nth": self.nth, "times": 1}


@dataclass(frozen=True)
class CrashState:
    """Stands for what would outlive the process if it died at an addition's point.

    That is the checkpoint writes that had landed, the requests that had been served, and whatever
    else had been touched. The search works it out, with the writes that the fault would lose.
    """

    then: Hashable = None  # Whatever else decides how the trial goes on.


class Addition(NamedTuple):
    """One trial: the scenario's own faults, and this one."""

    fault: Fault
    at: Arrival
    column: str | None = None  # Its column in the crash map, if it has a cell there.
    also: tuple[Fault, ...] = ()  # Further faults, which need this one.
    # Of a strategy's additions that strike an equal state, one is run and the rest are inferred.
    state: Hashable = None


@dataclass(frozen=True)
class Survey:
    """What a strategy is handed."""

    history: History
    durability: str
    arrivals: list[Arrival]  # Those at which a fault may be added, in order.
    flags: frozenset[str] = frozenset()
    stores: frozenset[str] = frozenset()  # The services whose requests are commits and writes.
    services: Mapping[str, Service] = field(default_factory=dict)
    scenario: Any = None
    old_graph: str | None = None  # A strategy that reads `--from` is handed this graph's history.
    named: frozenset[str] = frozenset()  # The families that the user asked for by name.
    warn: Callable[[str], None] = lambda _: None  # Tells the user what a family cannot test.

    @property
    def is_first_mode(self) -> bool:
        """Where the modes behave alike, one of them is enough."""
        return bool(self.durability == self.scenario.modes[0])

    @property
    def call_sites(self) -> list[tuple[Arrival, Request]]:
        """The first HTTP request that each line of each node sends to each route."""
        firsts: dict[Hashable, tuple[Arrival, Request]] = {}
        for arrival in self.arrivals:
            request = arrival.request
            if request and request.turn and isinstance(self.services[request.service], HttpService):
                place = request.service, request.node, request.source, request.route
                firsts.setdefault(place, (arrival, request))
        return list(firsts.values())

    @property
    def questions(self) -> list[Arrival]:
        """The arrivals at an `interrupt()`, and not at a static breakpoint."""
        asked = {f"interrupt:{each.node}" for each in self.history.of(Interrupted)}
        return [arrival for arrival in self.arrivals if arrival.point.name in asked]


Plan = Callable[[Survey], Iterable[Addition]]


@dataclass(frozen=True, eq=False)
class Strategy:
    name: str
    plan: Plan
    default: bool = False  # A core family: its findings are shown first.
    # Break, heal, then demand an end: its trials resume a run that raised, and are judged by the
    # checks that need no prompting too.
    heals: bool = False
    flags: tuple[str, ...] = ()  # The flags of `explore` that only it reads.


def strategy(**settings: Any) -> Callable[[Plan], Strategy]:
    """Makes a strategy of a function. Its name is the word for `--only`."""
    return lambda plan: Strategy(plan.__name__, plan, **settings)
