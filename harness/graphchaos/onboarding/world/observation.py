"""One run of a guessed scenario: what the agent did, and what it reached."""

from __future__ import annotations

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from graphchaos.formats.protocol import Noted
from graphchaos.formats.results import Graph
from graphchaos.history import events
from graphchaos.history.log import History
from graphchaos.history.redact import Hidden
from graphchaos.judging.history_view import HistoryView
from graphchaos.onboarding.world.guesses import Picks
from graphchaos.onboarding.world.operations import Operation

NO_GRAPH = "it ran no graph"
SEVERAL_CALLS = "several tool calls in one reply"
SEVERAL_CALLS_THAT_ACT = "several tool calls in one reply, and they do more than read"
DENIED = (401, 403)
_FRESH = re.compile(r"\w{20,}|\d[\d:.T-]{9,}")
_LOGIN = (
    "It needs a login that we cannot make. In chaos.yaml, set its secret under `env`, and add: "
    'headers: {Authorization: "Bearer TOKEN"}'
)


@dataclass(frozen=True)
class Choice:
    """What tells one scenario of a graph from the next."""

    variant: int = 0  # Of the models.
    picks: Picks = field(default_factory=dict)
    has_rows: bool = False  # The tables that we made have made-up rows.
    operations: tuple[Operation, ...] | None = None  # An app's requests. None for all of them.
    avoids: frozenset[str] = frozenset()  # Tools that the models leave alone.
    failing: str | None = None  # A service that answers every request with an error.


@dataclass
class Observation:
    choice: Choice
    written: str  # The scenario that ran.
    operations: tuple[Operation, ...] = ()  # Those that it sent, by turn.
    is_an_entry: bool = False
    hidden: Hidden | None = None
    history: History = field(default_factory=lambda: History([]))
    graph: Graph | None = None
    load_error: str | None = None
    notes: dict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))
    features: set[Hashable] = field(default_factory=set)  # What the scenarios together must reach.
    scenario: dict[str, Any] = field(default_factory=dict)  # The keys that would repeat it.
    is_outdated: bool = False  # What has been learnt since would keep it from its end.

    def hear(self, noted: Noted) -> None:
        self.notes[noted.what].append(noted.details)

    @property
    def obstacle(self) -> str | None:
        """What kept it from a clean end."""
        if self.load_error:
            return self.load_error
        for doubt in self.history.of(events.Doubt):
            return doubt.message
        starts, ends = self.history.of(events.TurnStarted), self.history.of(events.TurnEnded)
        if self.timed_out and self.operations and len(starts) > len(ends):
            return f"{self.operations[starts[-1].turn - 1].name} was never answered"
        for end in self.history.of(events.TurnEnded):
            if end.error and end.status in DENIED:
                return f"{end.error.partition(': ')[0]}. {_LOGIN}"
            if end.error:
                return _in_words(end)
        for raised in self.history.of(events.GraphRaised):  # The entry has caught it.
            return _in_words(raised)
        if self.timed_out:
            return "it did not end"
        if self.is_an_entry and not self.history.of(events.GraphRun):
            return NO_GRAPH
        return self._asked_twice

    @property
    def timed_out(self) -> bool:
        return HistoryView(self.history).timeout is not None

    @property
    def is_waiting(self) -> bool:
        """Whether the last graph that an entry ran stopped at an interrupt."""
        runs = self.history.of(events.GraphRun)
        return any(stop.t > runs[-1].t for stop in self.history.of(events.GraphWaits))

    @property
    def waits_after(self) -> str | None:
        """The last node to have started, if the graph waits."""
        starts = (e for e in self.history.of(events.NodeStarted) if e.task != events.ENTRY_TASK)
        return ["", *(each.node for each in starts)][-1] if self.is_waiting else None

    @property
    def said(self) -> list[tuple[int, str]]:
        """What the models answered, without ids and times."""
        spent = {each.request: each.output for each in self.history.of(events.Tokens)}
        replies = (each for each in self.history.of(events.Response) if each.request in spent)
        return [(spent[each.request], _FRESH.sub("", each.body)) for each in replies]

    def reply(self, end: events.TurnEnded) -> Any:
        return self.hidden.reveal(end.state) if self.hidden else end.state

    @functools.cached_property
    def _asked_twice(self) -> str | None:
        """If our model has a tool do the very same thing again, that is not the agent's bug."""
        runs = self.history.of(events.NodeEnded)
        tools = self.history.of(events.ToolStarted)
        if not self.history.of(events.Tokens) or any(run.status == "interrupted" for run in runs):
            return None  # After an interrupt, a tool may run again that was asked for once.
        made = Counter(
            (each.service, each.operation, repr(each.identity))
            for each in self.history.of(events.Effect)
            if not each.stored and each.guess != "unsure"
        )
        most_calls = max(Counter(each.tool for each in tools).values(), default=0)
        repeated = (effect for effect, count in made.items() if 1 < count <= most_calls)
        return next((f"the made-up model had {each[1]} sent twice" for each in repeated), None)

    @property
    def errors(self) -> list[str]:
        """Tracebacks, with those that went to a model and no further."""
        ends = [e.traceback or e.error for e in self.history.of(events.TurnEnded) if e.error]
        ends += (each.traceback for each in self.history.of(events.GraphRaised))
        tools = [text or error for _, error, text in self.notes["tool raised"]]
        return [*filter(None, [self.load_error]), *map(str, ends), *tools]

    @property
    def called(self) -> set[str]:
        return {request.service for request in self.history.of(events.Request)}

    @functools.cached_property
    def lines(self) -> set[tuple[str, int]]:
        return set(self.notes["line"])


def _in_words(failure: events.TurnEnded | events.GraphRaised) -> str:
    error, where = (
        (failure.error or "").splitlines()[0],
        f" at {failure.source}" * bool(failure.source),
    )
    who = "" if getattr(failure, "status", None) else f"{failure.node or 'it'} raised "
    return f"{who}{error:.300}{where}"
