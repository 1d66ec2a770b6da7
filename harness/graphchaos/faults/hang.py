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
    if survey.is_first_mode and survey.scenario.target:
        for arrival, request in survey.call_sites:
            if not request.external:  # Its timeout keeps real time, and could not be outwaited.
                yield Addition(Hang(type="hang", **arrival.this_request), arrival)
