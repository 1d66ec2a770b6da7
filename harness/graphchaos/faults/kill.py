from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from graphchaos.formats.values import AnyCase, Duration, Invalid
from graphchaos.history.events import GraphRun
from graphchaos.plugin.faults import (
    HeldAgent,
    ProcessFault,
)
from graphchaos.plugin.probes import Probe
from graphchaos.plugin.services import ScenarioView
from graphchaos.plugin.strategies import Addition, Arrival, CrashState, Survey, strategy

Then = Annotated[Literal["resume", "next_input"], AnyCase]
_SignalName = BeforeValidator(lambda name: str(name).strip().upper().removeprefix("SIG"))


class Kill(ProcessFault):
    """Kills the agent's process group. A new process then takes the thread."""

    type: Literal["kill"]
    signal: Annotated[Literal["KILL", "TERM"], _SignalName] = Field(
        "KILL", description="`KILL` is a crash, and `TERM` is a deploy."
    )
    drain: bool = Field(False, description="Wire SIGTERM to LangGraph's drain.")
    grace: Duration = Field(10.0, description="How long after SIGTERM the SIGKILL follows.")
    writes: Annotated[Literal["landed", "lost"], AnyCase] = Field(
        "landed",
        description="With `landed`, every checkpoint write scheduled before the point finishes "
        "first. With `lost`, only those that LangGraph waited for do.",
    )

    then: Then = Field("resume", description="What the caller does next.")

    ends_the_process = True

    @model_validator(mode="after")
    def _term_only(self) -> Self:
        for key in ("drain", "grace"):
            if self.signal == "KILL" and key in self.model_fields_set and getattr(self, key):
                raise Invalid(f"'{key}' needs 'signal: TERM'", key)
        return self

    def problems(self, scenario: ScenarioView) -> Iterable[Invalid]:
        if scenario.target is None and (self.drain or self.loses_writes):
            yield Invalid("'drain' and 'writes: lost' need a graph, not a command", "type")
        elif scenario.entry and self.drain:
            yield Invalid("an entry handles SIGTERM itself, so it takes no 'drain'", "drain")

    @property
    def loses_writes(self) -> bool:
        return self.writes == "lost"

    @property
    def abandons_the_turn(self) -> bool:
        return self.then == "next_input"

    def in_words(self, it: str, at: str) -> str:
        how = "dies" if self.signal == "KILL" else "gets SIGTERM"
        return f"the process {how} {at}"

    def probe(self) -> Probe | None:
        return Probe("graphchaos.worker.graph.drain:install") if self.drain else None

    async def strike(self, agent: HeldAgent) -> None:
        await agent.settle(flush=not self.loses_writes)
        if self.signal == "KILL":
            await agent.kill()
        else:
            agent.terminate(self.grace)


def kill_at(arrival: Arrival, **more: Any) -> Kill:
    return Kill.model_validate({"type": "kill"} | arrival.this_point | more)


@strategy(default=True)
def kill(survey: Survey) -> Iterator[Addition]:
    """SIGKILL at each arrival at each point, with `writes: landed`, and with `lost` wherever a
    write can be outstanding.
    """
    runs = survey.history.of(GraphRun)
    saves_nothing = runs and all(run.volatile or not run.saver for run in runs)
    for arrival in survey.arrivals:
        yield Addition(kill_at(arrival), arrival, "landed", state=CrashState())
        if saves_nothing:
            continue
        # Under sync and async, a sibling can schedule a write while this task is held.
        waits = arrival.point.at.kind == "interrupt"
        if (survey.durability in ("sync", "async") and not waits) or arrival.point.scheduled_writes:
            yield Addition(kill_at(arrival, writes="lost"), arrival, "lost", state=CrashState())


@strategy(flags=("drain",))
def term(survey: Survey) -> Iterator[Addition]:
    """SIGTERM at each point, as in a deploy. `--drain` wires it to LangGraph's drain."""
    drain = {"drain": True} if "drain" in survey.flags else {}
    for arrival in survey.arrivals:
        yield Addition(
            kill_at(arrival, signal="TERM", **drain), arrival, "drain" if drain else "term"
        )
