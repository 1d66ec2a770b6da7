"""Sorts what arrives over HTTP into calls, housekeeping, and what we cannot follow."""

from __future__ import annotations

from graphchaos.gate.client import Client
from graphchaos.services.mcp.calls import Backend, HttpCall
from graphchaos.services.mcp.housekeeping import Chore, is_for_the_endpoint
from graphchaos.services.mcp.upstream import Upstream
from graphchaos.trial.call_tracker import Call
from graphchaos.trial.site import Site
from graphchaos_fakes import Reply, Request
from graphchaos_fakes.mcp import messages
from graphchaos_fakes.mcp.server import McpServer

_OLD_TRANSPORT = (
    "a request for the older HTTP+SSE transport, which is not supported. "
    "Have the client use streamable HTTP"
)


class McpFront:
    def __init__(self, site: Site, upstream: str | None, *, over_stdio: bool) -> None:
        self._site = site
        self._upstream = Upstream(upstream, self._doubt_upstream) if upstream else None
        self._over_stdio = over_stdio
        self._has_had_a_message = False

    def _doubt_upstream(self, problem: str) -> None:
        name = self._site.name
        self._site.trial.doubt("upstream_failed", f"the upstream of {name} {problem}", name)

    def take(self, call: Call, request: Request, client: Client) -> None:
        gate, sequencer = self._site.gate, self._site.trial.sequencer
        assert isinstance(gate.fake, McpServer)
        backend = Backend(gate.fake, self._upstream, sequencer)
        message = messages.decode(request.body)
        if problem := self._problem(request, message):
            gate.reject(problem)
            return Chore(self._site, backend, call, request, client).answer(Reply(400))
        self._has_had_a_message |= request.method == "POST"
        if work := messages.work_in(message):
            translated = HttpCall(request, message, work, client, backend)
            gate.admit(call, translated.request, translated)
            return None
        sequencer.spawn(self._do(Chore(self._site, backend, call, request, client)))
        return None

    async def _do(self, chore: Chore) -> None:
        with self._site.gate.asking():
            await chore.do()

    def _problem(self, request: Request, message: object) -> str | None:
        if self._over_stdio:
            return "a request over HTTP, but the scenario says that it is reached over stdio"
        if request.method == "GET":  # Only the older transport begins with a stream.
            is_old = is_for_the_endpoint(request) and not self._has_had_a_message
            return _OLD_TRANSPORT if is_old else None
        if messages.is_batch_of_work(message):
            return messages.BATCH
        is_a_message = isinstance(message, dict) and "jsonrpc" in message
        if (request.method == "POST" and is_a_message) or request.method == "DELETE":
            return None
        return f"{request.method} {request.path}, which is not an MCP message"
