"""An MCP server that the user runs, over streamable HTTP."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from urllib.parse import urlsplit

from graphchaos.gate.upstream import Forwarded
from graphchaos_fakes import Reply, Request
from graphchaos_fakes.mcp import messages
from graphchaos_fakes.mcp.framing import EVENT_STREAM, Events
from graphchaos_fakes.mcp.messages import Catalogue, Message


class UpstreamAnswer:
    """The reply to one request, read as messages."""

    def __init__(self, stream: Forwarded, request: Message) -> None:
        self.stream = stream
        self.response: Message | None = None
        self.before: list[Message] = []  # The server's notifications, and its own requests.
        self._id = request["id"]
        self._events = Events()
        self._read = 0

    @property
    def is_a_stream(self) -> bool:
        head = self.stream.head
        return head is not None and EVENT_STREAM in head.headers.get("content-type", "").lower()

    async def wait(self, stop: Callable[[], bool] = lambda: False) -> None:
        """Until the response has come, the reply has ended without one, or `stop` says so."""
        await self.stream.until(lambda: self._catch_up() or stop())

    @property
    def resumption(self) -> dict[str, str] | None:
        """The header that asks for the rest of a stream which ended before its response."""
        last = self._events.last_id
        return {"last-event-id": last} if last and not self.response and self.stream.ended else None

    def _catch_up(self) -> bool:
        body = self.stream.body
        if self.is_a_stream:
            found, self._read = self._events.feed(bytes(body[self._read :])), len(body)
        else:
            found = [messages.decode(bytes(body))] if self.stream.ended else []
        for message in found:
            if messages.is_response(message) and message["id"] == self._id:
                self.response = message
            elif isinstance(message, dict):
                self.before.append(message)
        return self.response is not None


class Upstream:
    def __init__(self, url: str, doubt: Callable[[str], None]) -> None:
        self._url = urlsplit(url)
        self._catalogue = Catalogue()
        self.doubt = doubt

    def send(self, request: Request, *, to_the_endpoint: bool = True) -> Forwarded:
        """A URL with a path names the endpoint. With none, the client's own path does."""
        url = self._url
        if to_the_endpoint and url.path.strip("/"):
            request = dataclasses.replace(request, path=url.path, query=url.query or request.query)
        return Forwarded(f"{url.scheme}://{url.netloc}", request)

    def failure(self, stream: Forwarded) -> Reply | None:
        """What to say in its place, if it could not be reached."""
        if stream.head is None or stream.problem:
            self.doubt(stream.problem or "did not answer")
        elif 300 <= stream.head.status < 400:
            self.doubt(f"redirects to {stream.head.headers.get('location')}. Write that URL.")
        else:
            return None
        return Reply(502)

    async def hints(self, tool: str, call: Message, carrier: Request) -> dict[str, str]:
        """`carrier` brought the call, and lends its session and credentials."""
        catalogue = self._catalogue
        headers = {
            name: "tools/list" if name == "mcp-method" else value
            for name, value in carrier.headers.items()
            if not name.startswith(("mcp-name", "mcp-param-"))
        }
        question = None if catalogue.knows(tool) else catalogue.question(call)
        while question:
            listing = dataclasses.replace(carrier, headers=headers, body=messages.encode(question))
            answer = UpstreamAnswer(self.send(listing), question)
            try:
                await answer.wait()
            finally:
                await answer.stream.close()
            question = catalogue.learn(question, answer.response)
        return catalogue.hints(tool)
