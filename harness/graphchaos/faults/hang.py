from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, Literal

from graphchaos.formats.values import Invalid
from graphchaos.plugin.faults import Exchange, RequestFault
from graphchaos.plugin.services import ScenarioView
from graphchaos.plugin.strategies import Addition, Survey, strategy


class Hang(RequestFault):
    """Never answers, and lets the fast clock run on for 15 minutes beyond the trial's `timeout`.

    So a client passes with any timeout that an SDK has by default, and fails only with none.
    """

    type: Literal["hang"]

    told_as = "{it} is never answered"
    needs_http: ClassVar[bool] = True
    extra_time_s: ClassVar[float] = 900.0

    def problems(self, scenario: ScenarioView) -> Iterable[Invalid]:
        if scenario.target is None:
            yield Invalid("a command keeps real time, so use timeout in place of hang", "type")

    async def strike(self, exchange: Exchange, memory: list[Any]) -> None:
        exchange.fired(self)
        exchange.ignore()


@strategy(heals=True)
def hang(survey: Survey) -> Iterator[Addition]:
    """One request from each line is never answered, unless native code or a program sends it."""
    sites = survey.call_sites if survey.is_first_mode and survey.scenario.target else []
    for arrival, request in sites:
        if not request.external:
            yield Addition(Hang(type="hang", **arrival.this_request), arrival)
    if untested := sorted({request.service for _, request in sites if request.external}):
        survey.warn(
            f"We could not test whether the calls to {', '.join(untested)} have a timeout, because "
            "native code or a program sends them, and keeps real time."
        )
