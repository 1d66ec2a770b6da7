"""Serves an ASGI app inside the worker, as uvicorn would, but with no socket."""

from __future__ import annotations

import asyncio
import json
import signal
import traceback
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any
from urllib.parse import unquote

from graphchaos.formats.protocol import CookiesSet, HttpRequest
from graphchaos.history.events import TurnEnded
from graphchaos.history.excerpts import excerpt
from graphchaos.history.json_data import plain
from graphchaos.worker.base.channel import MUTED
from graphchaos.worker.base.context import CURRENT
from graphchaos.worker.entry import routes
from graphchaos.worker.entry.handler import Handler, name_and_source
from graphchaos.worker.order.holds import LoopHold
from graphchaos.worker.probes.failure import failure_of
from graphchaos.worker.probes.host import Host
from graphchaos.worker.startup.importing import LoadError, users_traceback
from graphchaos.worker.state import WorkerState
from graphchaos.worker.turn.caller import Cancelled

# Up to this version, Starlette listens for a client that leaves a stream. uvicorn states it too.
_ASGI = {"version": "3.0", "spec_version": "2.3"}


class AsgiApp:
    is_async = True

    def __init__(self, worker: WorkerState, probes: list[Host], app: Any) -> None:
        self._worker, self._probes, self._app = worker, probes, app
        self._state: dict[str, Any] = {}  # What the lifespan hands to each request.
        self._calls: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def running(self, shut_down: Callable[[], None]) -> AsyncIterator[None]:
        """On SIGTERM it finishes the work that it has, as a server does."""
        async with _lifespan(self._app, self._state):
            if signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
                asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, shut_down)
            yield
            await asyncio.gather(*self._calls, return_exceptions=True)

    def describe(self, request: HttpRequest) -> str:
        return f"{request.method} {request.target.partition('?')[0]}"

    async def deliver(self, request: HttpRequest, copies: int) -> TurnEnded:
        """Returns once each copy has its reply. Raises `Cancelled` if the client has left."""
        path = unquote(request.target.partition("?")[0])
        named = name_and_source(routes.endpoint_for(self._app, request.method, path))
        calls = [
            _Call(self._worker, Handler(self._worker, LoopHold, *named, copy=copy), request)
            for copy in range(1, copies + 1)
        ]
        loop = asyncio.get_running_loop()
        self._worker.caller.disconnect = lambda: loop.call_soon_threadsafe(calls[0].leave)
        for call in calls:
            self._calls.add(task := loop.create_task(call.make(self._app, self._state)))
            task.add_done_callback(self._calls.discard)
        for call in calls:
            await call.is_over.wait()
        if calls[0].has_left:
            raise Cancelled
        # The sender is content if either copy was taken.
        endings = (call.ending(self.describe(request), self._probes) for call in calls)
        return min(endings, key=lambda ended: bool(ended.error))

    async def ask_aside(self, request: HttpRequest) -> None:
        """Sends another client's request, as a part of the task that is running."""
        handler = Handler(self._worker, LoopHold, "", None)
        handler.task = CURRENT.get() or handler.task
        await _Call(self._worker, handler, request).make(self._app, self._state)


@asynccontextmanager
async def _lifespan(app: Any, state: dict[str, Any]) -> AsyncIterator[None]:
    inbox: asyncio.Queue[Any] = asyncio.Queue()
    outbox: asyncio.Queue[Any] = asyncio.Queue()

    async def live() -> None:
        try:
            await app({"type": "lifespan", "asgi": _ASGI, "state": state}, inbox.get, outbox.put)
        except BaseException as error:
            outbox.put_nowait({"type": "ended", "error": error})
        else:
            outbox.put_nowait({"type": "ended"})

    living = asyncio.create_task(live())
    inbox.put_nowait({"type": "lifespan.startup"})
    # An app that raises without a word has no lifespan, which ASGI allows.
    if (started := await outbox.get())["type"] == "lifespan.startup.failed":
        with suppress(TimeoutError):
            await asyncio.wait_for(living, 1)
        error = None if outbox.empty() else outbox.get_nowait().get("error")
        raise LoadError(users_traceback(error)[0] if error else started.get("message", ""))
    yield
    if not living.done():
        inbox.put_nowait({"type": "lifespan.shutdown"})
        await outbox.get()


class _Call:
    """One request, and its reply."""

    def __init__(self, worker: WorkerState, handler: Handler, request: HttpRequest) -> None:
        self._worker, self._handler, self._request = worker, handler, request
        self.is_over = asyncio.Event()  # As far as its client can tell.
        self.has_left = False
        self._has_body = True
        self._disconnected = asyncio.Event()
        self._status: int | None = None
        self._headers: dict[bytes, bytes] = {}
        self._body = bytearray()
        self._is_whole = self._is_in_pieces = False
        self._error: BaseException | None = None

    def leave(self) -> None:
        self.has_left = not self.is_over.is_set()
        self._disconnected.set()

    async def make(self, app: Any, state: dict[str, Any]) -> None:
        task, open_calls = self._handler.task, self._worker.leftovers.app_calls
        open_calls[self] = task.source or task.name
        with self._handler.running():
            try:
                await self._handler.start()
                await app(self._scope(state), self._receive, self._send)
            except BaseException as error:
                self._error = error
                traceback.print_exception(error)  # A server logs it, and goes on.
            await self._handler.end(self._error, status="cancelled" if self.has_left else "ok")
        del open_calls[self]
        self.is_over.set()

    def _scope(self, state: dict[str, Any]) -> dict[str, Any]:
        path, _, query = self._request.target.partition("?")
        return {
            "type": "http",
            "asgi": _ASGI,
            "http_version": "1.1",
            "scheme": "http",
            "server": ("localhost", 80),
            "client": ("127.0.0.1", 50000),
            "method": self._request.method,
            "root_path": "",
            "path": unquote(path),
            "raw_path": path.encode(),
            "query_string": query.encode(),
            "headers": list(self._request.headers),
            "state": dict(state),
        }

    async def _receive(self) -> dict[str, Any]:
        if self._has_body:
            self._has_body = False
            return {"type": "http.request", "body": self._request.body, "more_body": False}
        await self._disconnected.wait()
        return {"type": "http.disconnect"}

    async def _send(self, message: dict[str, Any]) -> None:
        if self.has_left:
            return
        if message["type"] == "http.response.start":
            lines = [(name.lower(), value) for name, value in message.get("headers", ())]
            self._status, self._headers = message["status"], dict(lines)
            cookies = [value.decode("latin-1") for n, value in lines if n == b"set-cookie"]
            if cookies and not MUTED.get():
                self._worker.channel.send(CookiesSet(cookies))
        elif message["type"] == "http.response.body":
            self._body += message.get("body", b"")
            self._is_whole = not message.get("more_body")
            self._is_in_pieces |= not self._is_whole
            # Starlette sends its 500 first, and only then raises the error that caused it.
            if self._is_whole and self._status != 500:
                await self._handler.end()
                self.is_over.set()
                self._disconnected.set()
                await asyncio.sleep(0)  # The reply leaves before any background task begins.

    def ending(self, asked: str, probes: list[Host]) -> TurnEnded:
        status = self._status if self._is_whole else None
        ended = failure_of(self._worker, probes, self._error) if self._error else TurnEnded()
        ended.status, ended.state = status, plain(self._content())
        ended.streamed = self._is_in_pieces and b"content-length" not in self._headers
        if status is None:
            ended.error = f"{asked} broke off" + (f": {ended.error}" if ended.error else "")
        elif status >= 400:
            why = ended.error or excerpt(bytes(self._body))[:300]
            ended.error = f"{asked} answered {status}: {why}"
        else:
            return TurnEnded(state=ended.state, status=status, streamed=ended.streamed)
        ended.source = ended.source or self._handler.task.source
        ended.node = ended.node or self._handler.task.name
        return ended

    def _content(self) -> Any:
        """JSON or text. A stream of events, or of JSON lines, is the list of its items."""
        text, kind = self._body.decode(errors="replace"), self._headers.get(b"content-type", b"")
        if b"event-stream" in kind:
            lines = [line[5:].strip() for line in text.splitlines() if line.startswith("data:")]
            return list(map(_parsed, lines or text.splitlines()))
        if b"ndjson" in kind or b"jsonl" in kind:
            return list(map(_parsed, text.splitlines()))
        return _parsed(text)


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text
