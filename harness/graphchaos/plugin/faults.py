"""A fault is frozen settings, with the harm that they do. Its counters belong to the trial."""

from __future__ import annotations

import fnmatch
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Protocol, Self

from pydantic import BeforeValidator, Field, PlainSerializer, WithJsonSchema, model_validator

from graphchaos.formats import points
from graphchaos.formats.values import (
    AnyCase,
    Duration,
    Invalid,
    Many,
    PointName,
    Positive,
    Spec,
    format_duration,
    parse_duration,
    suggest,
)
from graphchaos.history import events, words
from graphchaos.history.log import History, arrivals_at
from graphchaos.plugin.probes import Probe
from graphchaos.plugin.services import Anchor, ScenarioView
from graphchaos_fakes import Fake, Reply, Request, body_holds

Work = events.Request | events.NodeStarted | events.NodeEnded


class Passage(NamedTuple):
    """Something that the gate saw cross a link."""

    stream: str  # upstream or downstream
    size: int  # In bytes: a request, a reply, or a piece of a streamed one.
    cut_short: bool = False  # Its sender closed the connection in place of finishing.


@dataclass(frozen=True)
class Repetition:
    """Why a piece of work was done again, and what would have prevented that."""

    cause: str = ""  # Ends a finding's message. Empty if the history does not show one.
    fix: str = ""  # Empty if only an idempotency key helps.
    proof: events.Event | None = None
    settles_it: bool = False  # With this fix, no key is needed.


class Diagnosis(NamedTuple):
    """Why a run did not return, and what would have prevented that."""

    fix: str
    cause: str = ""  # Ends a finding's message.
    model_code: str = ""  # The finding's code, if it was a model's call that the fault struck.


class Fault(Spec):
    type: str

    # Once it has struck, it ends with that attempt at the turn. If that raised, it is resumed.
    heals: ClassVar[bool] = False
    # What it does, as a user would say it. {it} is the request that it hits, and {at} its point.
    told_as: ClassVar[str] = ""
    # The trial gets this much more time, on the fast clock, for a wait that the fault causes.
    extra_time_s: ClassVar[float] = 0.0
    # It gives the agent other work than the baseline's. Only these checks judge that unasked.
    judged_by: ClassVar[tuple[str, ...]] = ()

    def settings(self) -> dict[str, Any]:
        """What tells it from other faults, on any machine and in any later release."""
        return self.model_dump(mode="json", by_alias=True, exclude_defaults=True)

    def label(self) -> str:
        """The fault in a few words, such as `kill at=payments:applied nth=2`."""
        settings = (f"{key}={value}" for key, value in self.settings().items() if key != "type")
        return " ".join([self.type, *settings])

    def in_words(self, it: str, at: str) -> str:
        return self.told_as.format(it=it, at=at, fault=self) or f"the fault `{self.label()}` fires"

    def problems(self, scenario: ScenarioView) -> Iterable[Invalid]:
        """What does not fit the rest of the scenario."""
        return ()

    def anchored(self, anchor: Anchor) -> Self:
        """With its paths made absolute."""
        return self

    @property
    def starts_on(self) -> str | None:
        """Another graph, which the agent's processes load until the fault has struck."""
        return None

    def probe(self) -> Probe | None:
        """It is installed in each process until the fault has struck."""
        return None

    def input_for(self, turn: int, input: Any) -> Any:
        """The input to send in that turn. If it is another object, the fault has struck."""
        return input

    def why_unfired(self, history: History) -> str:
        """What would help to mend the scenario."""
        return ""

    @property
    def service_names(self) -> list[str]:
        """The services that it strikes, or at whose points it does."""
        moments = (getattr(self, key, None) for key in ("at", "from_"))
        parsed = (points.parse(each) for each in moments if isinstance(each, str) and ":" in each)
        named = [
            getattr(self, "service", None),
            *(p.subject for p in parsed if p.kind == "service"),
        ]
        return [name for name in named if isinstance(name, str)]

    def is_absent_from(self, durability: str, history: History) -> bool:
        """Whether it never fired only because this mode has no place for it."""
        return False

    def explain(self, fired: events.FaultFired, first: Work, again: Work) -> Repetition | None:
        """If it is why the work was done again."""
        return None

    def diagnose(
        self, fired: events.FaultFired, end: events.TurnEnded | events.TrialEnded, history: History
    ) -> Diagnosis | None:
        """If it is why a turn raised, or why the trial's time ran out."""
        return None

    def why_lost(self, fired: events.FaultFired) -> str:
        """What would have prevented it, if this fault is how an effect goes missing."""
        return ""

    @property
    def reorders(self) -> bool:
        """It changes the order of parallel work, so ids and lists may come in another order."""
        return False

    @property
    def edits_the_work(self) -> bool:
        """It asks the agent for other effects than the baseline's."""
        return False

    @property
    def rewords_the_work(self) -> bool:
        """Once it has fired, the agent owes the baseline's operations, but not their values."""
        return False


def _unreached(point: str, history: History) -> str:
    if point == points.BETWEEN_TURNS or arrivals_at(point, history):
        return ""
    reached = {each.name for each in history.of(events.PointReached)}
    kind = points.parse(point).kind
    alike = [str(p) for p in map(points.parse, reached) if p.kind == kind and not p.is_placeholder]
    return f"{point} was not reached. {suggest(point, alike) if alike else ''}"


def _duration_or_point(value: object) -> float | str:
    if isinstance(value, str) and ":" in value:
        try:
            return str(points.parse(value))
        except points.BadPoint:
            raise Invalid(f"'{value}' is not a point. {points.FORMS}") from None
    return parse_duration(value)


Start = Annotated[
    float | str,
    BeforeValidator(_duration_or_point),
    PlainSerializer(lambda v: v if isinstance(v, str) else format_duration(v), when_used="json"),
    WithJsonSchema({"type": ["string", "number"]}),
]


class ServiceFault(Fault):
    """Aimed at one service, for the whole trial or for a window of it."""

    service: str = Field(description="The service to aim at.")
    turns: Many[Positive] | None = Field(None, description="Only in these turns, from 1.")
    from_: Start | None = Field(
        None, alias="from", description="Begin this long into the trial, or at this point."
    )
    for_: Duration | None = Field(None, alias="for", description="End after this long.")

    @model_validator(mode="after")
    def _one_kind_of_window(self) -> Self:
        if self.turns is not None and (self.from_ is not None or self.for_ is not None):
            raise Invalid("a window is either 'turns', or 'from' and 'for'", "turns")
        return self

    def why_unfired(self, history: History) -> str:
        if isinstance(self.from_, str) and (hint := _unreached(self.from_, history)):
            return hint
        if isinstance(self, LinkFault) and self.why_unfelt:
            return f"{self.why_unfelt}."
        sent = [each for each in history.of(events.Request) if each.service == self.service]
        paths = ", ".join(sorted({request.path for request in sent})[:5])
        hint = f"{self.service} got {words.plural(len(sent), 'request')}"
        return hint + (f" ({paths}), and it applied to none." if sent else ".")


class RequestFault(ServiceFault):
    """Applied by the gate to the requests that it selects."""

    path: str | None = Field(None, description="Only requests whose path matches this glob.")
    when: str | None = Field(None, description="Only requests whose body holds this text.")
    nth: Positive = Field(
        1, description="The first selected request to be hit, counted across restarts."
    )
    times: Positive | None = Field(None, description="How many to hit. Default: all from there.")
    probability: float = Field(1.0, gt=0, le=1, description="The seeded chance of each hit.")
    stage: Annotated[Literal["received", "applied"], AnyCase] = Field(
        "received",
        description="`received` comes before the service acts. `applied` lets it act, and "
        "spoils the reply.",
    )

    needs_http: ClassVar[bool] = False  # A request that a probe makes has no wire.

    @property
    def write_delay_s(self) -> float | None:
        """How long it holds a checkpoint write. None if it cannot be aimed at the checkpointer."""
        return None

    @property
    def ends_with_the_start(self) -> bool:
        """It lasts until a process has started, or has refused to."""
        return False

    def refuses(self, what: Literal["connection", "read"], now: float, memory: list[Any]) -> bool:
        """For Postgres and Redis, where only a write is a request."""
        return False

    async def strike(self, exchange: Exchange, memory: list[Any]) -> None:
        """Do the harm, calling `exchange.fired` if it is done. `memory` lasts for the trial."""
        raise NotImplementedError


class LinkFault(ServiceFault):
    """Applied by Toxiproxy to the connection."""

    cuts_connections: ClassVar[bool] = False
    spares_handshakes: ClassVar[bool] = False  # TLS ends before the link, so it meets only HTTP.

    def apply(self, link: Link, name: str) -> None:
        raise NotImplementedError

    def lift(self, link: Link, name: str) -> None:
        raise NotImplementedError

    @property
    def why_unfelt(self) -> str | None:
        """What to say if traffic met it and felt nothing. None if all traffic feels it."""
        return None

    def weighs(self, stream: str) -> bool:
        """For one that only some traffic feels: whether it counts the bytes that go this way."""
        return False

    def is_felt(self, passage: Passage, carried: int) -> bool:
        """`carried` is the bytes that the connection has passed under it, with these."""
        return True

    def is_felt_by_a_driver(self, *, had_errors: bool) -> bool:
        """A database driver's bytes cannot be counted."""
        return True

    @property
    def can_stop_requests(self) -> bool:
        """Whether a request that never came to the gate shows that this fault was felt."""
        return True

    @property
    def holds_requests_s(self) -> float:
        """How long a request can still be on its way after its client has gone."""
        return 0.0


class ProcessFault(Fault):
    """Strikes once, when the agent arrives at a point."""

    at: PointName = Field(description="The point, such as `node:charge:end` or `payments:applied`.")
    nth: Positive = Field(1, description="Which arrival at the point, counted across restarts.")
    turn: Positive | None = Field(None, description="Count only the arrivals in this turn.")
    path: str | None = Field(None, description="Count only requests whose path matches this glob.")
    when: str | None = Field(None, description="Count only requests whose body holds this text.")

    @model_validator(mode="after")
    def _only_requests_are_selected(self) -> Self:
        for key in ("path", "when"):
            if getattr(self, key) is not None and points.parse(self.at).kind != "service":
                problem = f"'{key}' selects requests, and {self.at} is not a service's point"
                raise Invalid(f"{problem}, such as payments:effect", key)
        return self

    ends_the_process: ClassVar[bool] = False

    async def strike(self, agent: HeldAgent) -> None:
        """Do the harm. The agent is held at the point until this returns."""
        raise NotImplementedError

    @property
    def holds_at(self) -> str:
        """Where the agent is held once the fault is due."""
        return self.at

    @property
    def abandons_the_turn(self) -> bool:
        """If it ends the run, the caller sends the next input, and does not resume."""
        return False

    @property
    def loses_writes(self) -> bool:
        """It needs the checkpoint writes that LangGraph does not wait for to be put off."""
        return False

    def why_unfired(self, history: History) -> str:
        count = len(arrivals_at(self.at, history))
        if self.at == points.BETWEEN_TURNS:
            count = max(history.events[-1].turn - 1, 0)
        hint = f"{self.at} was reached {words.times(count)}."
        if self.path or self.when:
            hint += " Only the requests that fit `path` and `when` count."
        return _unreached(self.at, history) or hint


class TurnFault(Fault):
    """Once a turn has returned, has its probe run that turn again."""

    turn: Positive | None = Field(None, description="The turn to aim at. Default: the last.")

    def problems(self, scenario: ScenarioView) -> Iterable[Invalid]:
        if scenario.graph is None:
            yield Invalid(f"{self.type} needs a graph, not a command or an entry", "type")

    @property
    def follows_the_turn(self) -> bool:
        """If not, its probe strikes while the turn first runs."""
        return True

    @property
    def restarts_first(self) -> bool:
        return False


class ServerFault(Fault):
    """Strikes a service's server once: as a turn begins, or when the agent arrives at a point."""

    service: str = Field(description="The service to aim at.")
    turn: Positive | None = Field(None, description="Just before this turn; with `at`, within it.")
    at: PointName | None = Field(None, description="The point, such as interrupt:approve.")
    nth: Positive = Field(1, description="Which arrival at the point.")

    @model_validator(mode="after")
    def _has_a_moment(self) -> Self:
        if self.at is None and self.turn is None:
            raise Invalid(f"{self.type} needs a 'turn', or a point as 'at'")
        if self.at is None and self.nth > 1:
            raise Invalid("'nth' counts the arrivals at a point, so it needs 'at'", "nth")
        return self

    async def strike(self, server: Server) -> None:
        raise NotImplementedError

    def why_unfired(self, history: History) -> str:
        if self._had_its_moment(history):
            return f"nothing had connected to {self.service} by then."
        return _unreached(self.at, history) if self.at else f"turn {self.turn} never began."

    def is_absent_from(self, durability: str, history: History) -> bool:
        return self._had_its_moment(history)

    def _had_its_moment(self, history: History) -> bool:
        if self.at:
            arrivals = arrivals_at(self.at, history)
            return sum(self.turn in (None, each.turn) for each in arrivals) >= self.nth
        return any(start.turn == self.turn for start in history.of(events.TurnStarted))


class Server(Protocol):
    """A service's side of its connections."""

    async def restart(self) -> None: ...


class Exchange(Protocol):
    """One request on its way through the gate."""

    @property
    def request(self) -> Request: ...

    @property
    def fake(self) -> Fake: ...

    def now(self) -> float: ...

    def fired(self, fault: RequestFault) -> None: ...

    async def delay(self, seconds: float) -> None: ...

    async def true_reply(self) -> Reply: ...

    async def whole_reply(self) -> Reply | None: ...

    def earlier_askings(self) -> int: ...

    def answer(self, reply: Reply) -> None: ...

    def spoil(self, reply: Reply, how: str) -> None: ...

    def stall(self, reply: Reply, how: str) -> None: ...

    def refuse(
        self, code: int, retry_after: float | None, *, stored: bool | None = None
    ) -> None: ...

    def ignore(self) -> None: ...

    def reset(self) -> None: ...

    async def fall_behind(self) -> None: ...


class Link(Protocol):
    """One trial's way to one server, through Toxiproxy. Its calls block."""

    def cut(self, name: str) -> None: ...

    def mend(self, name: str) -> None: ...

    def add_toxic(
        self, name: str, kind: str, stream: str, attributes: Mapping[str, int]
    ) -> None: ...

    def remove_toxic(self, name: str) -> None: ...


class HeldAgent(Protocol):
    """The agent, held at a point. All but `settle` count as the fault having fired."""

    async def settle(self, *, flush: bool) -> None: ...

    def fired(self) -> None: ...

    async def kill(self) -> None: ...

    def terminate(self, grace_s: float) -> None: ...

    async def cancel(self) -> None: ...

    def withhold_answer(self) -> None: ...

    async def run_second_worker(self, *, from_its_input: bool = False) -> None: ...

    async def run_second_user(self) -> None: ...

    def fail_write(self) -> None: ...


def selects(fault: RequestFault | ProcessFault, request: Request) -> bool:
    """Whether the request fits the fault's `path` and `when`."""
    if fault.path and not fnmatch.fnmatchcase(request.path, fault.path):
        return False
    return not fault.when or body_holds(request, fault.when)
