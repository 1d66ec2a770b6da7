from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, Literal

from graphchaos.formats.values import Invalid
from graphchaos.history import events
from graphchaos.history.log import History
from graphchaos.plugin.faults import Diagnosis, Server, ServerFault
from graphchaos.plugin.services import HttpService, ScenarioView
from graphchaos.plugin.strategies import Addition, Arrival, Survey, strategy


class Restart(ServerFault):
    """The service loses its connections and sessions, and keeps its data.

    An MCP server on stdio is killed. It does not fire on a database that nothing has connected to.
    `service: checkpointer` needs a server and Toxiproxy.
    """

    type: Literal["restart"]

    told_as = "{fault.service} restarts"

    def problems(self, scenario: ScenarioView) -> Iterable[Invalid]:
        service = scenario.services.get(self.service)
        if service and not (service.holds_sessions or isinstance(service, HttpService)):
            yield Invalid(f"a {service.kind} service has no server to restart", "service")

    async def strike(self, server: Server) -> None:
        await server.restart()

    def diagnose(
        self, fired: events.FaultFired, end: events.TurnEnded | events.TrialEnded, history: History
    ) -> Diagnosis | None:
        if any(each.t > fired.t for each in history.of(events.FaultFired) if each.t < end.t):
            return None
        return Diagnosis(
            "A connection or a session does not last as long as the process. Open one for each "
            "call, take it from a pool that checks it, or open a new one when a call fails.",
            f"{self.service} had restarted",
        )


@strategy(heals=True)
def restart(survey: Survey) -> Iterator[Addition]:
    """A restart of each MCP, Postgres and Redis service: before the second turn, before the last,
    and at each node's first interrupt.

    The agent waits for a person there, which is long enough for a deploy.
    """
    waits: dict[str, tuple[Arrival, dict[str, Any]]] = {}
    last = max((arrival.point.turn for arrival in survey.arrivals), default=0)
    for arrival in survey.arrivals:
        name, turn = arrival.point.name, arrival.point.turn
        if turn > 1 and turn in (2, last):
            waits.setdefault(f"turn {turn}", (arrival, {"turn": turn}))
        if arrival.point.at.kind == "interrupt":
            waits.setdefault(name, (arrival, {"at": name, "nth": arrival.nth}))
    for name, service in survey.services.items():
        for arrival, moment in waits.values() if service.holds_sessions else ():
            yield Addition(Restart(type="restart", service=name, **moment), arrival)
