from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Literal, Self

from pydantic import model_validator

from graphchaos.formats import points
from graphchaos.formats.values import Invalid
from graphchaos.history import events
from graphchaos.plugin.faults import (
    HeldAgent,
    ProcessFault,
)
from graphchaos.plugin.strategies import Addition, Arrival, Survey, strategy


class CheckpointError(ProcessFault):
    """Makes the write at a `checkpoint` or `writes` point raise, before it is stored or after."""

    type: Literal["checkpoint_error"]

    told_as = "the checkpointer fails {at}"

    @model_validator(mode="after")
    def _at_a_write(self) -> Self:
        if not points.parse(self.at).is_write:
            raise Invalid("checkpoint_error needs a checkpoint:… or writes:… point", "at")
        return self

    async def strike(self, agent: HeldAgent) -> None:
        agent.fail_write()


@strategy(heals=True)
def checkpointer(survey: Survey) -> Iterator[Addition]:
    """A `checkpoint_error` at the first and last write, and at the writes that follow a node's
    effect, store write or question.

    Those are the writes that would have kept a change from being made again.
    """
    writes = [a for a in survey.arrivals if _is_a_write(a) and a.point.at.edge == "before"]
    chosen = [*writes[:1], *writes[-1:]]
    for node, t in _changes(survey):
        later = [write for write in writes if write.point.t >= t]
        own = (write for write in later if write.point.name == f"writes:{node}:before")
        checkpoints = (write for write in later if write.point.at.kind == "checkpoint")
        chosen += filter(None, (next(own, None), next(checkpoints, None)))
    for arrival in {(a.point.name, a.nth): a for a in chosen}.values():
        yield Addition(CheckpointError(type="checkpoint_error", **arrival.this_point), arrival)


def _is_a_write(arrival: Arrival) -> bool:
    return points.parse(arrival.point.name).is_write


def _changes(survey: Survey) -> Iterable[tuple[str | None, float]]:
    """When each node first changed something in a turn, or asked a question."""
    history = survey.history
    requests = {request.id: request for request in history.of(events.Request)}
    made: list[events.Request | events.StoreCall | events.Interrupted] = [
        *(requests[effect.request] for effect in history.of(events.Effect)),
        *(call for call in history.of(events.StoreCall) if call.writes),
        *history.of(events.Interrupted),
    ]
    made.sort(key=lambda event: -event.t)
    return {(event.turn, event.node, event.type): (event.node, event.t) for event in made}.values()
