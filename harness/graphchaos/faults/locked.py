from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Literal

from pydantic import Field

from graphchaos.formats.values import Duration, Invalid, Positive
from graphchaos.history import events, words
from graphchaos.history.log import History
from graphchaos.plugin.faults import Diagnosis, Fault
from graphchaos.plugin.probes import Probe
from graphchaos.plugin.services import CHECKPOINTER, ScenarioView, undeclared
from graphchaos.plugin.strategies import Addition, Survey, strategy

_KIND = "sqlite"


class Locked(Fault):
    """Another writer takes a SQLite file just as the agent is about to write to it.

    The write waits for its connection's `timeout` and then raises `database is locked`. One that
    follows a read in the same transaction raises at once, as in SQLite. Reads go on, and a child
    process does not meet the lock.
    """

    type: Literal["locked"]
    service: str = Field(description="A sqlite service, or checkpointer for a SQLite saver.")
    for_: Duration = Field(
        8.0,
        gt=0,
        alias="for",
        description="How long it holds the file, unless the graph is run again sooner. Python "
        "waits for 5s.",
    )
    node: str | None = Field(None, description="Count only the transactions of this node.")
    nth: Positive = Field(1, description="Which of the process's transactions that write.")

    told_as = "another writer has locked {fault.service}"

    def problems(self, scenario: ScenarioView) -> Iterable[Invalid]:
        if scenario.target is None:
            yield Invalid("locked needs a graph, not a command", "type")
        if self.service == CHECKPOINTER:
            if self.node:
                yield Invalid("a checkpoint write belongs to no node", "node")
            return
        yield from undeclared([self.service], scenario, "service")
        if (service := scenario.services.get(self.service)) and service.kind != _KIND:
            yield Invalid(f"only SQLite can be locked, and not a {service.kind} service", "service")

    def probe(self) -> Probe:
        settings = {"service": self.service, "seconds": self.for_}
        settings |= {"node": self.node, "nth": self.nth}
        return Probe("graphchaos.worker.probes.locks:install", settings)

    def why_unfired(self, history: History) -> str:
        writer = self.node or "the agent's process"
        count = "no" if self.nth == 1 else f"fewer than {self.nth}"
        return f"{writer} began {count} transactions that write to {self.service} in SQLite."

    def diagnose(
        self, fired: events.FaultFired, end: events.TurnEnded | events.TrialEnded, history: History
    ) -> Diagnosis | None:
        if not isinstance(end, events.TurnEnded) or "is locked" not in (end.error or ""):
            return None
        return Diagnosis(
            "Connect with a longer `timeout`, or retry the whole transaction. Begin one that reads "
            "and then writes with BEGIN IMMEDIATE, since it is refused without any wait.",
            f"another writer had {self.service} for {words.seconds(self.for_)}",
        )


@strategy(heals=True)
def locked(survey: Survey) -> Iterator[Addition]:
    """Another writer on a `sqlite` service, once for each node and set of tables."""
    commits: Counter[tuple[str, str | None]] = Counter()
    tried = set()
    for arrival in survey.arrivals:
        request = arrival.request
        if request is None or not request.node or survey.services[request.service].kind != _KIND:
            continue
        writer = request.service, request.node
        commits[writer] += 1
        if (writer, request.path) not in tried:
            tried.add((writer, request.path))
            aim = {"service": request.service, "node": request.node, "nth": commits[writer]}
            yield Addition(Locked.model_validate({"type": "locked"} | aim), arrival)
