"""What every provider's fake does, whatever its wire formats."""

from __future__ import annotations

import importlib
import json
import math
import re
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import ClassVar

from graphchaos_fakes.base import Fake, Reply, Request, Setup, Usage
from graphchaos_fakes.bodies import decompressed, json_object
from graphchaos_fakes.models import script, spoil, window
from graphchaos_fakes.models.conversation import (
    Conversation,
    Json,
    ModelAnswer,
    Refusal,
    Speech,
    ToolCall,
    count_tokens,
)
from graphchaos_fakes.models.retelling import retold
from graphchaos_fakes.models.second_tries import SecondTries
from graphchaos_fakes.models.wire import (
    Frame,
    WireFormat,
    has_last_frame,
    model_in_path,
)
from graphchaos_fakes.replies import fresh_id, json_reply, retry_after_header, unserved

Computation = Callable[[Json], tuple[Json, Usage | None]]

_TELLS_OF_TROUBLE = re.compile(
    r"(?i)error|exception|fail|unavailable|unable|could ?n.t|cannot|timed out|sorry|\b(429|5\d\d)\b"
)


class Model(Fake):
    corruptions = frozenset(
        {"invalid_tool_json", "unknown_tool", "cut_stream", "stream_error", "tool_loop"}
    )
    kind: ClassVar[str]
    formats: ClassVar[tuple[type[WireFormat], ...]]
    computations: ClassVar[
        Mapping[str, Computation]
    ] = {}  # What is no conversation, by path suffix.

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._wires = [wire() for wire in self.formats]
        self._second_tries = SecondTries()
        self._parsed: tuple[Request, Conversation] | None = None
        if setup.improvise is not None:
            importlib.import_module("jsonschema")  # Now, and not while a client's timeout runs.

    @abstractmethod
    def error_body(self, code: int, refusal: Refusal | None) -> Json: ...

    @abstractmethod
    def headers(self, now: float, exhausted_for: float | None) -> dict[str, str]:
        """The request id and the state of the rate limits."""

    def handle(self, request: Request) -> Reply | None:
        replies = script.replies_for(self.setup.script, request)
        wire = self._wire(request)
        if too_long := self._overflow(request):
            return too_long
        if self.setup.upstream and not (wire and replies):
            return None
        if wire is None:
            return self._compute(request)
        try:
            asked = self._parse(wire, request)
            wire.require_known(asked)
            if asked.flaw:
                raise asked.flaw
            if call := self._second_tries.due(asked, wire.call_id_prefix):
                answer = ModelAnswer(
                    fresh_id(wire.id_prefix), None, (call,), _count(asked, None, (call,))
                )
                return self._render(request, wire, asked, answer)
            place = self._second_tries.left_out_of(asked)
            speech = Speech() if asked.wants_nothing else script.speech(self.setup, replies, place)
        except Refusal as refusal:
            return self._refuse(request, refusal)
        except script.NoReply as gap:
            # A 400, since the SDKs would retry a 5xx.
            return replace(self._refuse(request, Refusal(str(gap))), unhandled=str(gap))
        return self._render(request, wire, asked, _answer(wire, asked, speech))

    def error(self, request: Request, code: int, retry_after: float | None = None) -> Reply:
        exhausted_for = (1 if retry_after is None else retry_after) if code == 429 else None
        headers = self.headers(request.now, exhausted_for) | retry_after_header(retry_after)
        if retry_after is not None:
            headers["retry-after-ms"] = str(math.ceil(round(retry_after * 1000, 3)))
        return json_reply(self.error_body(code, None), code, headers)

    def annotate(self, request: Request, reply: Reply) -> Reply:
        if (exchanged := self._read_back(request, reply)) is None:
            return reply
        wire, asked, answer = exchanged
        wire.remember(asked, answer)
        return replace(reply, usage=answer.usage)

    def is_complete(self, reply: Reply) -> bool:
        return has_last_frame(reply.body)

    def only_reads(self, request: Request) -> bool:
        """A conversation that the provider keeps grows with each request."""
        if self.setup.upstream:
            return False
        if understood := self._understand(request):
            return not understood[1].body.get("conversation")
        return request.path.endswith(tuple(self.computations))

    def unanswered_tool_calls(self, request: Request) -> list[str]:
        understood = self._understand(request)
        flaws = understood[1].flaws if understood else ()
        return [call_id for flaw in flaws for call_id in flaw.unanswered]

    def history_flaw(self, request: Request) -> str | None:
        understood = self._understand(request)
        return flaw.kind if understood and (flaw := understood[1].flaw) else None

    def errors_told(self, request: Request) -> int:
        understood = self._understand(request)
        results = (m for m in understood[1].messages if m.role == "tool") if understood else ()
        return sum(bool(each.failed or _TELLS_OF_TROUBLE.search(each.text)) for each in results)

    def retell(self, request: Request, reply: Reply, take: int) -> Reply | None:
        if (exchanged := self._read_back(request, reply)) is None:
            return None
        wire, asked, answer = exchanged
        other = retold(asked, answer, take)
        return self._render(request, wire, asked, other) if other else None

    def allow_a_second_try(self, request: Request, reply: Reply) -> None:
        exchanged = self._read_back(request, reply)
        for call in exchanged[2].calls[:1] if exchanged else ():
            self._second_tries.owe(call)

    def expect_a_failed_tool(self) -> None:
        # A script says for itself what follows a failure.
        self._second_tries.expects_a_failure = not self.setup.script

    def corrupt(self, request: Request, reply: Reply, how: str) -> Reply | None:
        if (exchanged := self._read_back(request, reply)) is None:
            return None
        wire, asked, answer = exchanged
        if how in ("cut_stream", "stream_error"):
            return self._break_stream(request, wire, asked, answer, how) if asked.stream else None
        spoiled = self._spoil(request, wire, asked, answer, how)
        return self._render(request, wire, asked, spoiled) if spoiled else None

    def _read_back(
        self, request: Request, reply: Reply
    ) -> tuple[WireFormat, Conversation, ModelAnswer] | None:
        """From the reply's bytes, which may be an upstream's."""
        understood = self._understand(request) if reply.status == 200 else None
        answer = understood and _read(*understood, reply)
        return (*understood, answer) if understood and answer else None

    def _overflow(self, request: Request) -> Reply | None:
        limit = self.setup.context_window
        understood = self._understand(request) if limit else None
        body = (
            window.overflow(*understood, limit, self.error_body) if limit and understood else None
        )
        return json_reply(body, 400, self.headers(request.now, None)) if body else None

    def _compute(self, request: Request) -> Reply:
        served = (each for end, each in self.computations.items() if request.path.endswith(end))
        computation = next(served, None) if request.method == "POST" else None
        managed = filter(None, (wire.manage(request) for wire in self._wires))
        try:
            result, usage = (
                computation(_body(request)) if computation else (next(managed, None), None)
            )
        except Refusal as refusal:
            return self._refuse(request, refusal)
        if result is None:
            advice = "give the service an `upstream` that does"
            return unserved(self.error(request, 404), self.kind, request, advice=advice)
        return replace(json_reply(result, 200, self.headers(request.now, None)), usage=usage)

    def _spoil(
        self, request: Request, wire: WireFormat, asked: Conversation, answer: ModelAnswer, how: str
    ) -> ModelAnswer | None:
        if how == "tool_loop":
            speech = script.another_call(self.setup.script, request, asked)
            return replace(_answer(wire, asked, speech), id=answer.id) if speech else None
        if how == "unknown_tool" and answer.calls:
            return spoil.with_unknown_tool(answer, asked)
        if (
            how == "invalid_tool_json"
            and answer.calls
            and (asked.stream or wire.arguments_are_text)
        ):
            return spoil.with_invalid_arguments(answer)
        return None

    def _break_stream(
        self, request: Request, wire: WireFormat, asked: Conversation, answer: ModelAnswer, how: str
    ) -> Reply:
        created = int(request.now)
        if how == "cut_stream":
            shortened = spoil.without_its_end(answer)
            frames = spoil.through_fragment(wire.frames(asked, shortened, created), -1)
        else:
            frames = spoil.through_fragment(wire.frames(asked, answer, created), 0)
            frames.append(wire.error_frame(len(frames)))
            wire.forget(asked)
        return self._stream(request, wire, frames, answer)

    def _wire(self, request: Request) -> WireFormat | None:
        served = (wire for wire in self._wires if wire.serves(request))
        return next(served, None) if request.method == "POST" else None

    def _understand(self, request: Request) -> tuple[WireFormat, Conversation] | None:
        wire = self._wire(request)
        try:
            return (wire, self._parse(wire, request)) if wire else None
        except Refusal:
            return None

    def _parse(self, wire: WireFormat, request: Request) -> Conversation:
        """One request is asked about several times, and may be long."""
        if wire.remembers or self._parsed is None or self._parsed[0] is not request:
            self._parsed = request, wire.parse(_body(request) | wire.implied(request))
        return self._parsed[1]

    def _refuse(self, request: Request, refusal: Refusal) -> Reply:
        return json_reply(self.error_body(400, refusal), 400, self.headers(request.now, None))

    def _render(
        self, request: Request, wire: WireFormat, asked: Conversation, answer: ModelAnswer
    ) -> Reply:
        wire.remember(asked, answer)
        if asked.stream:
            return self._stream(request, wire, wire.frames(asked, answer, int(request.now)), answer)
        body = wire.whole(asked, answer, int(request.now))
        return replace(json_reply(body, 200, self.headers(request.now, None)), usage=answer.usage)

    def _stream(
        self, request: Request, wire: WireFormat, frames: Iterable[Frame], answer: ModelAnswer
    ) -> Reply:
        headers = self.headers(request.now, None)
        headers["Content-Type"] = wire.stream_type
        return Reply(200, headers, wire.encode(frames), usage=answer.usage)


def _body(request: Request) -> Json:
    body = json_object(decompressed(request.body, request.headers))
    if body is None:
        raise Refusal("The request body is not a valid JSON object.")
    model = model_in_path(request)
    return body | {"model": model} if model else body


def _answer(wire: WireFormat, asked: Conversation, speech: Speech) -> ModelAnswer:
    calls = tuple(
        ToolCall(fresh_id(wire.call_id_prefix), name, json.dumps(arguments, separators=(",", ":")))
        for name, arguments in speech.calls
    )
    return ModelAnswer(
        fresh_id(wire.id_prefix), speech.text, calls, _count(asked, speech.text, calls)
    )


def _read(wire: WireFormat, asked: Conversation, reply: Reply) -> ModelAnswer | None:
    answer = wire.read(wire.payloads(reply), asked.model)
    if not (answer.usage or answer.text or answer.calls):
        return None
    # A chat stream reports no usage unless asked, and a budget must not take that for zero.
    return replace(answer, usage=answer.usage or _count(asked, answer.text, answer.calls))


def _count(asked: Conversation, text: str | None, calls: tuple[ToolCall, ...]) -> Usage:
    written = count_tokens(text, *(call.name + call.arguments for call in calls))
    return Usage(asked.model, asked.input_tokens, 0 if asked.wants_nothing else written)
