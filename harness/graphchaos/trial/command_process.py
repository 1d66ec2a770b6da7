"""A `command` target: the user's own server, tested from outside."""

from __future__ import annotations

import asyncio
import json
import shlex
from contextlib import suppress
from typing import Any

import httpx

from graphchaos.history.events import ProcessReady, TurnEnded, TurnStarted
from graphchaos.history.excerpts import excerpt
from graphchaos.network.base import LOOPBACK
from graphchaos.scenario.model import Command
from graphchaos.trial.process import AgentProcess, CannotLoad
from graphchaos.trial.stage import Stage
from graphchaos.trial.surroundings import Surroundings

_POLL_S = 0.03
_EXIT_NOTICE_S = 1.0  # A connection breaks a moment before the death behind it is reported.


class CommandProcess(AgentProcess):
    def __init__(self, stage: Stage, surroundings: Surroundings) -> None:
        super().__init__(stage)
        assert stage.scenario.command is not None
        self._surroundings = surroundings
        self._command: Command = stage.scenario.command

    def _url(self, path: str) -> str:
        path = self._surroundings.expand(path)
        return (
            path
            if "://" in path
            else f"http://{LOOPBACK}:{self._surroundings.port}/{path.lstrip('/')}"
        )

    async def start(self) -> None:
        place, run = self._surroundings, self._command.run
        if self.number > 1 and self.stage.processes[-2].alive:
            place.move_port()  # A second worker, beside the first.
        self._ready, self._target = self._command.ready, self._url(self._command.path)
        env = place.env | place.seal_variables
        if isinstance(run, list):
            argv = place.expand(run)
        else:
            # Values go to the shell as variables, so nothing in them is ever read as syntax.
            script, values = place.expand_for_shell(run)
            argv, env = ["/bin/sh", "-c", script], env | values
        self.adopt(await place.bench.launcher.command(argv, env, place.root))
        polling = asyncio.ensure_future(self._poll_until_ready())
        try:
            await self.stage.pacer.first_of(polling, self.ended)
        finally:
            polling.cancel()
        if self.alive:
            self.stage.record(ProcessReady(), process=self.number)
        elif not self.struck:
            shown = shlex.join(run) if isinstance(run, list) else run
            output = self.ended.result().output[-4000:]
            raise CannotLoad(f"`{shown}` ended before it was ready: {self.death()}\n{output}")

    async def _poll_until_ready(self) -> None:
        url = self._url(self._ready) if self._ready else self._target
        async with _client(timeout=2) as client:
            while True:
                with suppress(httpx.HTTPError):
                    # With no `ready`, any answer shows that it listens.
                    response = await client.request("GET" if self._ready else "OPTIONS", url)
                    if response.is_success or not self._ready:
                        return
                await asyncio.sleep(_POLL_S)

    async def run_turn(self, turn: int, input: Any, *, takeover: bool) -> TurnEnded | None:
        self.stage.record(TurnStarted(how="resume" if takeover else "input"), process=self.number)
        posting = asyncio.ensure_future(self._post(input))
        try:
            await self.stage.pacer.first_of(posting, self.ended)
            if not posting.done():
                return None
            ended = posting.result()
        except httpx.HTTPError as error:
            await asyncio.wait([self.ended], timeout=None if self.struck else _EXIT_NOTICE_S)
            if self.ended.done():
                return None
            ended = TurnEnded(error=f"the request failed: {type(error).__name__} {error}")
        finally:
            posting.cancel()
        if ended.error and self.struck:
            return None  # A server that is shutting down turned it away. A client would resend.
        self.stage.record(ended, process=self.number)
        return ended

    async def _post(self, input: Any) -> TurnEnded:
        headers = self._surroundings.expand(self._command.headers)
        encoded = {name.encode(): value.encode() for name, value in headers.items()}
        async with _client(timeout=None) as client:
            response = await client.post(self._target, json=input, headers=encoded)
        state: Any = response.text
        with suppress(ValueError):
            state = json.loads(response.content)
        marks = [text for text in self._command.fails_if if text in response.text]
        if response.is_success and not marks:
            return TurnEnded(state=state)
        problem = f"holds '{marks[0]}'" if marks else f"is {response.status_code}"
        return TurnEnded(error=f"the reply {problem}: {excerpt(response.content)}")

    async def stop(self) -> None:
        await self.kill()


def _client(timeout: float | None) -> httpx.AsyncClient:
    # Plain HTTP on loopback, so loading certificates would be wasted.
    return httpx.AsyncClient(trust_env=False, verify=False, timeout=timeout)
