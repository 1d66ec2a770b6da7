"""The family `store`: a call of the long-term store fails."""

from __future__ import annotations

from collections.abc import Iterator

from graphchaos.faults.reset import Reset
from graphchaos.faults.status import Status
from graphchaos.history import events
from graphchaos.plugin.services import STORE
from graphchaos.plugin.strategies import Addition, Survey, strategy


@strategy(heals=True)
def store(survey: Survey) -> Iterator[Addition]:
    """An error at the first and last call that each line makes to the long-term store, and a lost
    reply if it is a write.

    The last, because only later does a read have something to miss.
    """
    is_the_users_own = STORE in survey.scenario.services
    if is_the_users_own or not survey.arrivals or not survey.is_first_mode:
        return
    calls = [call for call in survey.history.of(events.StoreCall) if not call.in_batch]
    by_line: dict[tuple[object, ...], list[int]] = {}
    for index, call in enumerate(calls):
        if call.t >= survey.arrivals[0].point.t:
            by_line.setdefault((call.node, call.source, call.operation), []).append(index)
    for index in sorted({index for each in by_line.values() for index in (each[0], each[-1])}):
        call = calls[index]
        at = next(a for a in reversed(survey.arrivals) if a.point.t <= call.t)
        aim = {"service": STORE, "nth": index + 1, "times": 1}
        yield Addition(Status.model_validate({"type": "status", "code": 503} | aim), at)
        if call.writes:
            yield Addition(Reset.model_validate({"type": "reset", "stage": "applied"} | aim), at)
