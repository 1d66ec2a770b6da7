"""One call over HTTP, between the gate, which sees `CALL TOOL`, and a client that speaks MCP."""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

from graphchaos.gate.client import Client
from graphchaos.history.redact import is_secret_setting
from graphchaos.services.mcp.upstream import Upstream, UpstreamAnswer
from graphchaos.trial.sequencer import Sequencer
from graphchaos_fakes import Effect, Reply, Request
from graphchaos_fakes.mcp import messages
from graphchaos_fakes.mcp.framing import EVENT_STREAM, event
from graphchaos_fakes.mcp.messages import IDEMPOTENT, READ_ONLY, Message, Work
from graphchaos_fakes.mcp.server import OUTCOME, McpServer, outcome_reply
from graphchaos_fakes.mcp.sessions import SESSION
from graphchaos_fakes.replies import json_reply

_MOST_RESUMPTIONS = 100
_STREAM_HEAD = Reply(200, {"Content-Type": EVENT_STREAM})


class Backend(NamedTuple):
    server: McpServer
    upstream: Upstream | None
    sequencer: Sequencer


class HttpCall(Client):
    """Shares the state of the connection's own client, such as the bytes sent. Ours is in slots."""

    __slots__ = (
        "_answer",
        "_backend",
        "_carrier",
        "_http",
        "_message",
        "_passed",
        "_work",
        "request",
    )

    def __init__(
        self, carrier: Request, message: Message, work: Work, http: Client, backend: Backend
    ) -> None:
        self.__dict__ = http.__dict__
        self._carrier, self._message, self._work, self._http = carrier, message, work, http
        self._backend = backend
        self._answer: UpstreamAnswer | None = None
        self._passed = 0  # Of the messages that came before the response.
        headers = {
            name: value
            for name, value in carrier.headers.items()
            if is_secret_setting(name) and name != SESSION
        }
        headers |= {} if work.is_tool else {READ_ONLY: "true"}
        self.request = Request("CALL", work.operation, "", headers, messages.encode(work.body))

    async def do_the_work(self, reply: Reply) -> Reply:
        """`reply` is the fake's. Its effect stands only if the call really had one."""
        server, upstream, sequencer = self._backend
        real, effect = server.sessions.refusal(self._carrier), None
        if real is None:
            if upstream is None:
                return reply
            real, effect = await sequencer.outside(self._forward(upstream, reply))
        if reply.effect and not (effect and effect.outcome == "ok"):
            server.forget(self.request)
        return dataclasses.replace(
            real, effect=effect, replayed=reply.replayed and real.status < 400
        )

    async def _forward(self, upstream: Upstream, reply: Reply) -> tuple[Reply, Effect | None]:
        tool, hints = self._work.operation, {READ_ONLY: "true"}
        if self._work.is_tool:
            hints = await upstream.hints(tool, self._message, self._carrier)
        answer, reads = await self._await_answer(upstream), READ_ONLY in hints
        head = answer.stream.head
        if (response := answer.response) and head and head.status < 300:
            effect = None if reads else reply.effect
            effect = effect.repeatable() if effect and IDEMPOTENT in hints else effect
            if effect and not messages.was_applied(response):
                is_unknown = messages.may_have_been_applied(response)
                effect = dataclasses.replace(effect, outcome="unknown") if is_unknown else None
            return outcome_reply(response), effect
        if failure := upstream.failure(answer.stream):
            return failure, None
        if head and head.status >= 400:
            return answer.stream.so_far(), None
        if not (reads and self._http.closed):
            upstream.doubt(f"gave no result for {tool}, which may or may not have been applied")
        return Reply(502), None

    async def _await_answer(self, upstream: Upstream) -> UpstreamAnswer:
        """A server may end a stream early, for its client to ask for the rest."""
        request = self._carrier
        for _ in range(_MOST_RESUMPTIONS):
            answer = self._answer = UpstreamAnswer(upstream.send(request), self._message)
            self._http.on_close, self._passed = answer.stream.wake, 0
            try:
                await answer.wait(stop=self._relay_questions)
            finally:
                await answer.stream.close()
            if (resumption := answer.resumption) is None or self._http.closed:
                break
            headers = {n: v for n, v in request.headers.items() if not n.startswith("content-")}
            request = dataclasses.replace(
                request, method="GET", headers=headers | resumption, body=b""
            )
        return answer

    def _relay_questions(self) -> bool:
        """The server may wait for the client's answer. True once none can come."""
        assert self._answer is not None
        if not any(map(messages.is_request, self._answer.before)):
            return False
        if not self._http.closed:
            if not self._http.sent:
                self._http.begin(_STREAM_HEAD)
            if unsent := self._unsent():
                self._http.go_on(unsent)
        return self._http.closed

    def _unsent(self) -> bytes:
        before = self._answer.before if self._answer else []
        unsent, self._passed = before[self._passed :], len(before)
        return b"".join(map(event, unsent))

    def send(self, reply: Reply, *, torn: bool = False) -> None:
        is_outcome = OUTCOME in reply.headers
        outcome = messages.decode(reply.body) if is_outcome else messages.refusal(reply.status)
        response = messages.respond(self._message, outcome)
        if self._http.sent:  # Too late for a status.
            if not torn:
                self._http.go_on(self._unsent() + event(response))
            return self._http.end(torn=torn)
        if is_outcome and self._answer and self._answer.is_a_stream:
            reply = dataclasses.replace(_STREAM_HEAD, body=self._unsent() + event(response))
        elif is_outcome:
            reply = json_reply(response)
        return self._http.send(reply, torn=torn)

    def reset(self) -> None:
        self._http.reset()
