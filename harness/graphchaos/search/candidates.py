"""The faults worth adding to a trial, read from its history."""

from __future__ import annotations

import bisect
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from graphchaos.formats import points
from graphchaos.history import events
from graphchaos.history.log import History, arrivals_at
from graphchaos.plugin.faults import Fault, ProcessFault, selects
from graphchaos.plugin.registry import mishap
from graphchaos.plugin.strategies import Addition, Arrival, Strategy, Survey
from graphchaos.scenario import Scenario
from graphchaos.search.call_sites import CallSites, call_site
from graphchaos_fakes import Request


class Strike(NamedTuple):
    """The state that a strategy says its fault strikes."""

    strategy: str
    state: Hashable
    point: tuple[str, int]
    place: int  # Of that fault, among the trial's.


class Call(NamedTuple):
    """Equal for requests that the same code sends."""

    site: Hashable
    nth: int | None  # With no known line, as in a library's node, each may have another sender.
    stray_site: Hashable = None  # For a stray read, what is known of its sender.


@dataclass(frozen=True, slots=True)
class Candidate:
    mode: str
    faults: tuple[Fault, ...]
    distance: int  # In points, from the nearest effect.
    # Its place in the crash map, for a kill.
    point: tuple[str, int] | None = None
    column: str | None = None
    strikes: Strike | None = None  # None if it is like no other.
    heals: bool = False
    at: events.PointReached | None = field(default=None, compare=False)
    call: Call | None = None  # For a fault on a request that has no effect.


@dataclass(frozen=True)
class Reach:
    """Which faults a search adds."""

    strategies: tuple[Strategy, ...]
    flags: frozenset[str] = frozenset()
    stores: frozenset[str] = frozenset()
    scenario: Scenario | None = None
    old_graph: str | None = None
    on_the_old_graph: tuple[Strategy, ...] = ()  # These are not among `strategies`.
    named: frozenset[str] = frozenset()
    exhaustive: bool = False
    warn: Callable[[str], None] = lambda _: None


class BrokenStrategy(Exception):
    pass


def candidates(
    history: History, mode: str, faults: tuple[Fault, ...], reach: Reach, after_s: float = -1
) -> Iterator[Candidate]:
    """One more fault at each point, and at each request, that comes after `after_s`."""
    # SERVICE:effect is a second name for a moment that SERVICE:applied has already.
    reached = [p for p in history.of(events.PointReached) if _moment(p) == p.name]
    applied = {effect.request for effect in history.of(events.Effect)}
    effects = [i for i, p in enumerate(reached) if p.request in applied and p.at.edge == "applied"]
    fired = history.of(events.FaultFired)
    kills = {
        i: f for i, f in enumerate(faults) if isinstance(f, ProcessFault) and f.ends_the_process
    }
    taken = [
        _struck_at(history, kills[each.fault], each)
        for each in fired
        if each.fault in kills and each.point != points.BETWEEN_TURNS  # No arrival is noted there.
    ]
    services = reach.scenario.services_under(faults) if reach.scenario else {}
    # A write that no service names gets kills around it, but no faults of its own.
    unnamed = reach.scenario.project_service if reach.scenario else None
    setup = reach.scenario.setup_turns if reach.scenario else set()
    arrivals = [
        each
        for each in _arrivals(history, reached, unnamed)
        if each.point.t > after_s and each.point.turn not in setup
    ]
    order = {id(point): index for index, point in enumerate(reached)}
    survey = Survey(
        history,
        mode,
        arrivals,
        reach.flags,
        reach.stores,
        services,
        reach.scenario,
        reach.old_graph,
        reach.named,
        reach.warn,
    )
    sites = CallSites(history)
    planned = _additions(survey, reach.strategies)
    additions = (e for e in planned if reach.exhaustive or not _is_a_needless_kill(e[0], sites))
    for addition, strategy in sorted(additions, key=lambda each: order[id(each[0].at.point)]):
        fault, (point, nth, request, _), column, also, state = addition
        place = len(faults)
        if isinstance(fault, ProcessFault) and fault.ends_the_process:
            if fault in faults or any(_coincide(point, other) for other in taken):
                continue
            # Kills are listed in the order that they strike: the next decides how writes behave.
            struck = {each.fault for each in fired if each.t < point.t}
            place = next((index for index in kills if index not in struck), place)
        row, column = ((point.name, nth), f"{mode} {column}") if column else (None, None)
        strikes = None if state is None else Strike(strategy.name, state, (point.name, nth), place)
        distance = _distance(order[id(point)], effects)
        more = (each for each in also if each not in faults)
        listed = (*faults[:place], fault, *faults[place:], *more)
        call = _call(request, nth, sites) if request and request.id not in applied else None
        yield Candidate(mode, listed, distance, row, column, strikes, strategy.heals, point, call)


def _call(request: events.Request, nth: int, sites: CallSites) -> Call:
    stray_site = sites.of(request.id) if request.id in sites.stray_reads else None
    return Call(call_site(request), None if request.source else nth, stray_site)


def _is_a_needless_kill(addition: Addition, sites: CallSites) -> bool:
    """Stray reads leave no trace, so one kill among those of a tool is enough.

    They come in no fixed order, and so the other kills could not be inferred.
    """
    point, fault = addition.at.point, addition.fault
    is_a_kill = isinstance(fault, ProcessFault) and fault.ends_the_process
    is_the_one = point.request in sites.one_in_each_tool and point.at.edge == "received"
    return is_a_kill and point.request in sites.stray_reads and not is_the_one


def _arrivals(
    history: History, reached: list[events.PointReached], spared: str | None
) -> Iterator[Arrival]:
    requests = {request.id: request for request in history.of(events.Request)}
    responses = {response.request: response for response in history.of(events.Response)}
    applied = (point for point in reached if point.at.edge == "applied")
    acted = {point.request for point in applied if point.at.subject != spared}
    seen: Counter[str] = Counter()
    for point in reached:
        seen[point.name] += 1
        id = (point.at.edge == "received" and point.request in acted and point.request) or 0
        yield Arrival(point, seen[point.name], requests.get(id), responses.get(id))


def _additions(
    survey: Survey, strategies: tuple[Strategy, ...]
) -> Iterator[tuple[Addition, Strategy]]:
    for strategy in strategies:
        try:
            for addition in strategy.plan(survey):
                if not (isinstance(addition.fault, Fault) and isinstance(addition.at, Arrival)):
                    raise TypeError("an Addition is a Fault, and one of the survey's arrivals")
                hash(addition.state)
                yield addition, strategy
        except Exception as error:
            raise BrokenStrategy(f"The strategy {strategy.name} raised {mishap(error)}.") from None


def _moment(point: events.PointReached) -> str:
    return str(point.at._replace(edge="applied")) if point.at.edge == "effect" else point.name


def _coincide(one: events.PointReached, other: events.PointReached) -> bool:
    if one.request is None:
        return one is other
    return (one.request, _moment(one)) == (other.request, _moment(other))


def _struck_at(
    history: History, kill: ProcessFault, strike: events.FaultFired
) -> events.PointReached:
    """Not always the last arrival before the strike: other tasks go on until they come to rest."""
    arrivals = [p for p in arrivals_at(kill.at, history) if p.t <= strike.t]
    due = [p for p in arrivals if kill.turn in (None, p.turn)][kill.nth - 1 :] or arrivals
    # It waits for a later arrival if another fault takes the process first.
    due = [p for p in due if p.process == strike.process] or due
    if not (kill.path or kill.when):
        return due[0]
    # A history keeps too little of a body to count matches by. But the held request has no reply.
    answered = {r.request for r in history.of(events.Response) if r.t <= strike.t}
    fitting = {
        r.id
        for r in history.of(events.Request)
        if selects(kill, Request(r.method, r.path, r.query, r.headers, r.body.encode()))
    }
    return max(due[::-1], key=lambda p: (p.request not in answered, p.request in fitting))


def _distance(index: int, effects: list[int]) -> int:
    """The window after an effect is where a crash repeats it, so that side counts as nearer."""
    place = bisect.bisect_right(effects, index)
    since = [index - effect for effect in effects[max(place - 1, 0) : place]]
    until = [3 * (effect - index) for effect in effects[place : place + 1]]
    return min([*since, *until], default=index)


def signature(history: History) -> Hashable:
    """Equal for trials that no further fault can tell apart.

    They ran the same code and made the same requests before the last fault, and took the same
    path after it. Where a kill fell among checkpoint writes matters only through that path.
    """
    last_fault = history.of(events.FaultFired)[-1]
    trace: list[Hashable] = []
    for event in history:
        match event:
            case events.NodeStarted():
                trace.append(("start", event.process, event.task))
            case events.NodeEnded():
                trace.append((event.status, event.process, event.task))
            case events.Effect():
                trace.append(("effect", event.process, event.request))
            case events.Response():
                trace.append((event.status, event.spoiled, event.request))
            case events.Request():
                trace.append((event.service, event.method, event.task))
            case events.TurnStarted():
                trace.append((event.how, event.turn))
            case events.PointReached() if event.t > last_fault.t:
                trace.append(event.name)
    return tuple(trace)
