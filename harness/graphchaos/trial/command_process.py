"""A `command` target: the user's own server, tested from outside."""

from __future__ import annotations

import asyncio
import shlex
import time
from typing import Any

import httpx

from graphchaos.history.events import ProcessReady, TurnEnded, TurnStarted
from graphchaos.history.excerpts import excerpt
from graphchaos.history.json_data import plain
from graphchaos.processes.ports import LOOPBACK
from graphchaos.scenario.model import Command, Poll
from graphchaos.trial import polling
from graphchaos.trial.process import AgentProcess, CannotLoad
from graphchaos.trial.shell import shell_script
from graphchaos.trial.state import TrialState
from graphchaos.trial.trial_resources import TrialResources
from graphchaos_fakes import Request
from graphchaos_fakes.bodies import body_holds

_POLL_S = 0.03
_WRONG_PATH_S = 10.0  # A server may answer 404 while it starts, but not for this long.
_ACKNOWLEDGE_S = 2.0  # A server may also do some of the work before it replies.
_GONE = (httpx.codes.NOT_FOUND, httpx.codes.GONE)
_EXIT_NOTICE_S = 1.0  # A connection breaks a moment before the death behind it is reported.


class CommandProcess(AgentProcess):
    def __init__(self, trial: TrialState, resources: TrialResources) -> None:
        super().__init__(trial)
        self._unready = ""  # Why it is not ready yet.
        self.trial = trial
        trial.processes.append(self)
        assert trial.scenario.command is not None
        self._resources = resources
        self._command: Command = trial.scenario.command
        self._job: str | None = None  # Where to poll for the turn that was accepted.
        self._first_reply: asyncio.Future[None] | None = None

    def _url(self, path: str) -> str:
        path = self._resources.expand(path)
        return (
            path
            if "://" in path
            else f"http://{LOOPBACK}:{self._resources.port}/{path.lstrip('/')}"
        )

    async def start(self) -> None:
        place, run = self._resources, self._command.run
        if self.number > 1 and self.trial.processes[-2].alive:
            place.move_port()  # A second worker, beside the first.
        self._ready, self._target = self._command.ready, self._url(self._command.path)
        env = place.env | place.seal_variables
        if isinstance(run, list):
            argv = place.expand(run)
        else:
            script, values = shell_script(run, lambda name: place.expand(f"${{{name}}}"))
            argv, env = ["/bin/sh", "-c", script], env | values
        self._require_confinable(argv if isinstance(run, list) else ["sh", "-c", run], env)
        self.adopt(await place.start_command(argv, env))
        readying = asyncio.ensure_future(self._poll_until_ready())
        try:
            await self.trial.sequencer.first_of(readying, self.ended)
        finally:
            readying.cancel()
        if self.alive and not (problem := readying.result()):
            self.trial.record(ProcessReady(), process=self.number)
        elif not self.struck:
            if not self.alive:
                problem = f"ended before it was ready: {self.death()}"
            await self.kill()
            shown = shlex.join(run) if isinstance(run, list) else run.strip()
            output = self.ended.result().output[-4000:] if self.ended.done() else ""
            raise CannotLoad(f"{output}\n`{shown}` {problem}".lstrip())

    def _require_confinable(self, words: list[str], env: dict[str, str]) -> None:
        sandbox = self._resources.sandbox
        if sandbox is None or sandbox.limits.level != "python":
            return
        if refusal := sandbox.limits.program_refusal(words, env.get("PATH"), "the command"):
            self.trial.doubt("confined", refusal)
            raise CannotLoad(refusal)

    def last_words(self) -> str:
        """With what it still lacked, if its time to start ran out."""
        lacked = self._unready if self.cause == "stopped" else ""
        return "\n".join(filter(None, (super().last_words(), lacked)))

    async def _poll_until_ready(self) -> str | None:
        """None once it is ready, or else why we gave up."""
        url = self._url(self._ready) if self._ready else self._target
        self._unready = silent = f"nothing answers at {url}. Does it listen on ${{port}}?"
        began = not_refused_at = time.monotonic()
        async with _client(timeout=2) as client:
            while True:
                try:
                    response = await client.request("GET" if self._ready else "OPTIONS", url)
                except (httpx.InvalidURL, httpx.UnsupportedProtocol) as error:
                    return f"cannot be reached at {url}: {error}"
                except httpx.HTTPError:
                    not_refused_at = time.monotonic()
                    self._unready = silent
                else:
                    # With no `ready`, any answer shows that it listens.
                    if response.is_success or not self._ready:
                        self._unready = ""
                        return None
                    self._unready = f"{url} answers {response.status_code}, and `ready` needs a 2xx"
                    if response.is_server_error:
                        not_refused_at = time.monotonic()
                now = time.monotonic()
                if now - not_refused_at > _WRONG_PATH_S:
                    problem, self._unready = self._unready, ""
                    return f"was not ready after {now - began:.0f} s: {problem}"
                await asyncio.sleep(_POLL_S)

    async def run_turn(self, turn: int, input: Any, *, takeover: bool) -> TurnEnded | None:
        self.trial.record(TurnStarted(how="resume" if takeover else "input"), process=self.number)
        for other in self.trial.processes:
            if isinstance(other, CommandProcess) and other._job and other.struck:
                self._job, other._job = other._job, None
        posting = asyncio.ensure_future(self._ask(input))
        try:
            await self.trial.sequencer.first_of(posting, self.ended)
            if not posting.done():
                return None
            ended = posting.result()
        except (httpx.InvalidURL, httpx.UnsupportedProtocol) as error:
            raise CannotLoad(f"`path` is not a path or URL: {error}") from None
        except httpx.LocalProtocolError:
            # Its message would quote the value, which may be a key.
            raise CannotLoad("`headers` cannot be sent: look for a stray line break") from None
        except httpx.HTTPError as error:
            await asyncio.wait([self.ended], timeout=None if self.struck else _EXIT_NOTICE_S)
            if self.ended.done():
                return None
            ended = TurnEnded(error=f"the request failed: {type(error).__name__} {error}")
        finally:
            posting.cancel()
        if ended.error and self.struck:
            return None  # A server that is shutting down turned it away. A client would resend.
        self._job = None
        self.trial.record(ended, process=self.number)
        return ended

    async def acknowledge(self) -> None:
        """Otherwise a race would decide whether the client polls after a kill, or sends again."""
        if self._command.poll and self._first_reply:
            await asyncio.wait([self._first_reply], timeout=_ACKNOWLEDGE_S)

    async def _ask(self, input: Any) -> TurnEnded:
        headers, poll = self._resources.expand(self._command.headers), self._command.poll
        async with _client(timeout=None) as client:
            client.headers.update({k.encode(): v.encode() for k, v in headers.items()})
            try:
                if poll and self._job:  # A client that has been given a job asks after it.
                    response = await self._poll(client, poll)
                    if response.status_code not in _GONE:
                        return self._ending(response)
                    if poll.if_lost == "fail":
                        lost = f"{self._job} is {response.status_code}"
                        return TurnEnded(error=f"the restart lost a job that was accepted: {lost}")
                    self._job = None
                response = await self._post(client, input)
                if poll and self._is_pending(response, poll):
                    self._job = polling.where_to_poll(response, poll, self._resources.expand)
                    response = await self._poll(client, poll)
            except polling.NowhereToPoll as error:
                self.trial.doubt("nowhere_to_poll", str(error))
                return TurnEnded(error=str(error))
        if response.status_code == httpx.codes.ACCEPTED and not poll:
            self._resources.shared.warn(
                f"{self.trial.scenario.name}: the server answered 202, and what it did after that "
                "was not waited for. Add `poll` to the command."
            )
        return self._ending(response)

    async def _post(self, client: httpx.AsyncClient, input: Any) -> httpx.Response:
        replied = self._first_reply = asyncio.get_running_loop().create_future()
        try:
            return await client.post(self._target, json=input)
        finally:
            replied.set_result(None)

    async def _poll(self, client: httpx.AsyncClient, poll: Poll) -> httpx.Response:
        assert self._job is not None
        while True:
            # A new connection each time, since the server may be closing one that is idle.
            url = httpx.URL(self._target).copy_with(raw_path=self._job.encode())
            response = await client.get(url, headers={"Connection": "close"})
            if response.has_redirect_location:
                self._job = polling.on_the_server(response, response.headers["location"])
            elif not self._is_pending(response, poll):
                return response
            await asyncio.sleep(poll.every)

    def _is_pending(self, response: httpx.Response, poll: Poll) -> bool:
        return polling.is_pending(response, poll) and not self._failure_marks(response)

    def _failure_marks(self, response: httpx.Response) -> list[str]:
        texts = self._resources.expand(self._command.fails_if)
        return [text for text in texts if _holds(response, text)]

    def _ending(self, response: httpx.Response) -> TurnEnded:
        marks = self._failure_marks(response)
        if response.is_success and not marks:
            return TurnEnded(state=plain(polling.content(response)))
        problem = f"holds '{marks[0]}'" if marks else f"is {response.status_code}"
        return TurnEnded(error=f"the reply {problem}: {excerpt(response.content)}")

    async def stop(self) -> None:
        await self.kill()


def _holds(response: httpx.Response, text: str) -> bool:
    """As `when` matches a request: however JSON has escaped or spaced it, in a stream too."""
    events = (line[5:] for line in response.text.splitlines() if line.startswith("data:"))
    bodies = (response.text, *events)
    return any(body_holds(Request("POST", "/", body=body.encode()), text) for body in bodies)


def _client(timeout: float | None) -> httpx.AsyncClient:
    # Plain HTTP on loopback, so loading certificates would be wasted.
    return httpx.AsyncClient(trust_env=False, verify=False, timeout=timeout)
