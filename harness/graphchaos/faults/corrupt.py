from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from graphchaos.formats.values import AnyCase, Invalid
from graphchaos.gate.event_streams import is_stream
from graphchaos.history import events, words
from graphchaos.history.log import History
from graphchaos.plugin.faults import Diagnosis, Exchange, RequestFault
from graphchaos.plugin.services import HttpService, ScenarioView, Service
from graphchaos.plugin.strategies import Addition, Survey, strategy
from graphchaos_fakes import Reply

GENERIC = frozenset({"truncated", "html", "empty", "stall_stream"})
_PORTAL = (
    b"<!DOCTYPE html><html><body><h1>Please wait while we check your browser</h1></body></html>"
)
_STREAM = re.compile(r"\s*(data|event|id|retry)?:")
_CALLS_A_TOOL = re.compile(r'"arguments": ?"|"input_json_delta"')  # With arguments that are text.

How = Literal[
    "truncated",
    "html",
    "empty",
    "invalid_tool_json",
    "unknown_tool",
    "cut_stream",
    "stream_error",
    "stall_stream",
    "tool_loop",
]


class Corrupt(RequestFault):
    """Answers 200 with a body that is wrong."""

    type: Literal["corrupt"]
    how: Annotated[How, AnyCase] = Field(
        description="What is wrong. The first three fit any HTTP service, `stall_stream` fits "
        "an event stream, and the rest fit models."
    )
    second_try: bool = Field(
        False, description="Told of its `invalid_tool_json`, the model makes that call again."
    )

    told_as = "the reply to {it} is malformed ({fault.how})"
    needs_http: ClassVar[bool] = True

    def problems(self, scenario: ScenarioView) -> Iterable[Invalid]:
        if self.second_try and self.how != "invalid_tool_json":
            yield Invalid("'second_try' needs 'how: invalid_tool_json'", "second_try")
        service = scenario.services.get(self.service)
        if service and self.how not in (possible := GENERIC | service.fake(0).corruptions):
            hint = f"A {service.kind} service takes: {', '.join(sorted(possible))}."
            yield Invalid(f"'{self.how}' is for models. {hint}", "how")

    async def strike(self, exchange: Exchange, memory: list[Any]) -> None:
        spoiled: Reply | None
        if self.how == "stall_stream":
            reply = await exchange.true_reply()
            if is_stream(reply):
                exchange.fired(self)
                exchange.stall(reply, self.how)
            return
        if self.how == "html":
            spoiled = Reply(200, {"Content-Type": "text/html"}, _PORTAL)
        elif self.how == "empty":
            spoiled = Reply(200, {"Content-Type": "application/json"})
        elif self.how == "truncated":
            spoiled = await exchange.true_reply()
        else:
            whole = await exchange.whole_reply()
            spoiled = whole and exchange.fake.corrupt(exchange.request, whole, self.how)
            if whole and spoiled and self.second_try:
                exchange.fake.allow_a_second_try(exchange.request, whole)
        if spoiled is not None:
            exchange.fired(self)
            exchange.spoil(spoiled, self.how)

    def why_lost(self, fired: events.FaultFired) -> str:
        if self.how not in ("invalid_tool_json", "cut_stream", "unknown_tool"):
            return ""
        return (
            "The model's reply was broken, so no tool ran. Check the reply, and its "
            "`invalid_tool_calls`, and ask the model again."
        )

    def diagnose(
        self, fired: events.FaultFired, end: events.TurnEnded | events.TrialEnded, history: History
    ) -> Diagnosis | None:
        left = any(h.request == fired.request and h.t < end.t for h in history.of(events.Hangup))
        if self.how != "stall_stream" or not isinstance(end, events.TrialEnded) or left:
            return None
        return Diagnosis(
            "A client's timeout starts again with each byte. Put a deadline on the whole call, or "
            "on the wait for each chunk, and fall back when it expires. If there is one, "
            "raise the scenario's `timeout` above it.",
            f"the stream from {self.service} stalled, and its client had been reading keep-alive "
            f"bytes for {words.seconds(end.t - fired.t)}",
            "no_stream_deadline",
        )


@strategy(heals=True)
def corrupt(survey: Survey) -> Iterator[Addition]:
    """A torn reply to a read, a stream that stalls or breaks, and a spoiled tool call unless the
    model improvises.

    Each kind is tried once for each node that it fits: the same code reads its other replies.
    """
    points = survey.history.of(events.PointReached)
    had_effect = {point.request for point in points if point.at.edge == "effect"}
    tried = set()
    for arrival in survey.arrivals:
        request, reply = arrival.request, arrival.response
        if not (request and reply) or reply.status != 200 or reply.spoiled:
            continue
        if request.id in had_effect or request.method in ("HEAD", "CALL"):
            continue  # `reset` loses an effect's reply. A call has no body on a wire.
        for how in _survivable(survey.services[request.service], reply.body):
            if (place := (request.service, request.node, how)) not in tried:
                tried.add(place)
                more = {"second_try": True} if how == "invalid_tool_json" else {}
                fault = Corrupt(type="corrupt", how=how, **more, **arrival.this_request)
                yield Addition(fault, arrival)


def _survivable(service: Service, body: str) -> Iterator[How]:
    """Those that an agent can notice and mend without a model that corrects itself."""
    if not isinstance(service, HttpService) or not body:
        return
    streams = bool(_STREAM.match(body))
    yield "stall_stream" if streams else "truncated"
    if service.is_model and streams:
        yield "stream_error"
    # An improvised call that does not run is nothing that the user asked for.
    is_asked_for = service.is_model and getattr(service, "improvise", False) is False
    if is_asked_for and _CALLS_A_TOOL.search(body):
        yield "invalid_tool_json"
        if streams:
            yield "cut_stream"
