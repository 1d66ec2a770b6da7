"""Two users in one process."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from typing import ClassVar, Literal

from pydantic import Field

from graphchaos.common import hints
from graphchaos.formats import points
from graphchaos.formats.paths import leaves
from graphchaos.formats.values import Invalid, PointName
from graphchaos.history import events
from graphchaos.plugin.faults import HeldAgent, ProcessFault
from graphchaos.plugin.probes import Probe
from graphchaos.plugin.services import ScenarioView
from graphchaos.plugin.strategies import Addition, Arrival, Survey, strategy


class Users(ProcessFault):
    """While the run is held, a second user's runs in the same process, on a thread of its own.

    Their input is that of the turn, with other ids and a marked text. Only `users_apart` judges
    the trial, besides what `expect` states.
    """

    type: Literal["users"]
    at: PointName = Field("node:*:start", description="How far the first user has got.")

    told_as = "a second user is served {at}"
    judged_by: ClassVar[tuple[str, ...]] = ("users_apart",)

    def problems(self, scenario: ScenarioView) -> Iterable[Invalid]:
        if scenario.target is None or getattr(scenario, "entry_kind", None) == "script":
            yield Invalid("users needs a graph, an app or a function", "type")
        elif self.at == points.BETWEEN_TURNS or points.parse(self.at).is_write:
            yield Invalid("users needs the point of a node, a service or an interrupt", "at")

    def probe(self) -> Probe:
        return Probe("graphchaos.worker.probes.second_user:install")

    async def strike(self, agent: HeldAgent) -> None:
        await agent.settle(flush=True)
        await agent.run_second_user()


@strategy()
def users(survey: Survey) -> Iterator[Addition]:
    """A second user as each node first starts, and during each line's first request. A function is
    called for one user at a time, so there the second goes first. It is left out wherever the
    agent can reach something real.
    """
    scenario = survey.scenario
    if not survey.is_first_mode or scenario.faults or not scenario.target:
        return
    # A made-up user's data must not reach anything real.
    real = (
        s for s in scenario.services.values() if getattr(s, "upstream", None) and not s.is_model
    )
    if scenario.allow or not scenario.confine or any(real):
        return
    turns = {n for n in range(1, len(scenario.turns) + 1) if _tells_users_apart(survey, n)}
    starts: dict[str, Arrival] = {}
    for arrival in survey.arrivals:
        at = arrival.point.at
        if (at.kind, at.edge) == ("node", "start") and arrival.point.turn in turns:
            starts.setdefault(at.subject, arrival)
    calls = [arrival for arrival, request in survey.call_sites if request.turn in turns]
    places = [*starts.values(), *calls]
    for arrival in places[:1] if scenario.entry_kind == "function" else places:
        yield Addition(Users(type="users", **arrival.this_point), arrival)


def _tells_users_apart(survey: Survey, turn: int) -> bool:
    """With nobody named, two conversations are one person's, who may keep a memory across them."""
    scenario = survey.scenario
    given = [scenario.turns[turn - 1], scenario.config, scenario.context]
    if scenario.entry_kind == "script" or "${reply." in json.dumps(given[0], default=str):
        return False
    keys = [path.rpartition(".")[2] for path in leaves(given)]
    has_own_thread = scenario.graph or any(map(hints.names_a_conversation, keys))
    has_memory = bool(survey.history.of(events.StoreCall))
    return any(map(hints.names_a_person, keys)) or (bool(has_own_thread) and not has_memory)
