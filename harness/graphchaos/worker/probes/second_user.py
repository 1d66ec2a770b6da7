"""The worker's half of `users`: runs the turn's input for somebody else, and records none of it."""

from __future__ import annotations

import _thread
import asyncio
import copy
import dataclasses
import inspect
import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import Context
from typing import Any
from urllib.parse import parse_qsl, urlencode

from graphchaos.common.hints import names_an_id
from graphchaos.formats import second_user
from graphchaos.formats.protocol import HttpRequest
from graphchaos.history.events import Doubt
from graphchaos.worker.base.channel import MUTED
from graphchaos.worker.base.context import CURRENT, Task
from graphchaos.worker.order.holds import run_blocking
from graphchaos.worker.probes.holders import holders_of_marks
from graphchaos.worker.probes.host import Host


def install(host: Host, _: None) -> None:
    user = _SecondUser(host)
    host.on_graph, host.on_entry = user.take_graph, user.take_entry
    host.on_input, host.on_second_user = user.take_input, user.begin


class _SecondUser:
    def __init__(self, host: Host) -> None:
        self._host, self._worker = host, host.worker
        self._target: Any = None
        self._options: dict[str, Any] | None = None  # Of a graph.
        self._input: Any = None
        self._loop: asyncio.AbstractEventLoop | None = None
        self._running: object = None  # A loop keeps only a weak reference to its tasks.

    def take_graph(self, graph: Any, options: dict[str, Any]) -> None:
        self._target, self._options = graph, options

    def take_entry(self, entry: Any) -> None:
        self._target = entry

    def take_input(self, input: Any) -> Any:
        self._input = copy.deepcopy(input)
        with suppress(RuntimeError):
            self._loop = asyncio.get_running_loop()
        return input

    def begin(self) -> None:
        """Called on the thread that listens to the harness, which must not wait."""
        if loop := self._loop:
            loop.call_soon_threadsafe(self._start_task, loop, context=Context())
        else:
            thread = threading.Thread(target=lambda: run_blocking(self._run()), daemon=True)
            # The process must not seem at rest until it runs, and `start` would wait for it.
            self._worker.scheduler.thread_began(thread)
            _thread.start_new_thread(lambda: thread.start(), ())

    def _start_task(self, loop: asyncio.AbstractEventLoop) -> None:
        self._running = loop.create_task(self._run())

    async def _run(self) -> None:
        attempts = self._worker.progress.attempts
        # What goes wrong for a made-up user says nothing about the agent.
        with self._unrecorded(), suppress(Exception):
            if self._options is not None:
                await self._run_graph(self._options)
            elif isinstance(self._input, HttpRequest):
                await self._host.entry.ask_aside(_marked_request(self._input))
            elif inspect.isawaitable(result := self._target(**_marked(self._input))):
                await result
        if self._worker.progress.attempts == attempts:
            message = "the second user's input was turned away before it reached a graph"
            self._worker.channel.record(Doubt(reason="no_second_user", message=message))
        for holder in holders_of_marks():
            self._worker.channel.record(holder)

    async def _run_graph(self, options: dict[str, Any]) -> None:
        config = self._host.config
        config = config | {"configurable": _marked(config["configurable"])}
        options = options | {"context": _marked(options["context"])}
        if self._loop:
            await self._target.ainvoke(_marked(self._input), config, **options)
        else:
            self._target.invoke(_marked(self._input), config, **options)

    @contextmanager
    def _unrecorded(self) -> Iterator[None]:
        name = second_user.TASK
        task = Task(name, name, "", (name,), None, None, attempts=1)
        CURRENT.set(task)
        token = MUTED.set(True)
        self._worker.progress.running.add(task)
        try:
            yield
        finally:
            self._worker.progress.running.discard(task)
            MUTED.reset(token)


def _marked(data: Any) -> Any:
    return second_user.marked(data, names_an_id)


def _marked_request(request: HttpRequest) -> HttpRequest:
    def form(text: str) -> str:
        return urlencode([(key, _marked({key: value})[key]) for key, value in parse_qsl(text)])

    headers, body = dict(request.headers), request.body
    if b"json" in (kind := headers.get(b"content-type", b"")):
        body = json.dumps(_marked(json.loads(body))).encode()
    elif b"urlencoded" in kind:
        body = form(body.decode()).encode()
    for name in (name for name in headers if name.endswith(b"-id")):
        headers[name] = _marked({"id": headers[name].decode()})["id"].encode()
    headers[b"content-length"] = str(len(body)).encode()
    path, mark, query = request.target.partition("?")
    target = path + mark + form(query)
    return dataclasses.replace(request, target=target, headers=list(headers.items()), body=body)
