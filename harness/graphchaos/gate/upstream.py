"""Passes a request to a server that the user runs, and follows its reply as it comes."""

from __future__ import annotations

import asyncio
import dataclasses
from collections.abc import Callable
from contextlib import aclosing
from urllib.parse import urlsplit

from graphchaos.formats import limits
from graphchaos.gate.headers import decoded, folded, unfolded
from graphchaos_fakes import Reply, Request

_TIMEOUT_S = 600.0
_PROMPT_S = 0.1  # A body that ends this soon after its head is passed on whole.
_NOT_PASSED_ON = {"host", "connection", "content-length", "transfer-encoding", "expect"}
_READABLE = ("Accept-Encoding", "identity")  # Faults and token counts read the reply.


class Forwarded:
    """One request at the upstream. Its reply may never end."""

    def __init__(self, upstream: str, request: Request) -> None:
        self.head: Reply | None = None
        self.body = bytearray()  # So far.
        self.problem: str | None = None  # Why it ended badly, in words.
        self._changed = asyncio.Event()
        self._reading = asyncio.create_task(self._read(upstream, request))
        self._reading.add_done_callback(self.wake)

    @property
    def ended(self) -> bool:
        return self._reading.done()

    @property
    def is_whole(self) -> bool:
        return self.ended and not self._reading.cancelled() and not self.problem

    def so_far(self) -> Reply:
        assert self.head is not None
        return dataclasses.replace(self.head, body=bytes(self.body))

    def wake(self, _: object = None) -> None:
        """Has `until` look at its condition again."""
        self._changed.set()

    async def until(self, condition: Callable[[], bool]) -> None:
        """Or until the reply ends."""
        while not condition() and not self.ended:
            self._changed.clear()
            await self._changed.wait()
        if self.ended:
            self._reading.result()

    async def answered(self) -> None:
        await self.until(lambda: self.head is not None)
        await asyncio.wait([self._reading], timeout=_PROMPT_S)

    async def close(self) -> None:
        if self._reading.cancel():
            await asyncio.wait([self._reading])
        else:
            self._reading.result()

    async def _read(self, upstream: str, request: Request) -> None:
        import httpx

        base = upstream.rstrip("/")
        # OpenAI-style servers are quoted with their /v1, which the client's path repeats.
        if base.endswith("/v1") and request.path.startswith("/v1/"):
            base = base.removesuffix("/v1")
        target = urlsplit(base).path + request.path + (request.query and f"?{request.query}")
        lines = [line for line in unfolded(request) if line[0].lower() not in _NOT_PASSED_ON]
        lines = [*(line for line in lines if line[0].lower() != "accept-encoding"), _READABLE]
        try:
            # Not made by the client, which would add headers and tidy the path.
            passed_on = httpx.Request(
                request.method,
                base,
                headers=[(name.encode(), value.encode("latin-1")) for name, value in lines],
                content=request.body or None,
                extensions={"target": target.encode("latin-1", "replace")},
            )
            async with (
                httpx.AsyncClient(
                    trust_env=False, timeout=_TIMEOUT_S, verify=base.startswith("https")
                ) as client,
                aclosing(await client.send(passed_on, stream=True)) as response,
            ):
                lines = decoded(response.headers.raw)
                self.head = Reply(response.status_code, folded(lines), header_lines=lines)
                self.wake()
                async for chunk in response.aiter_raw():
                    self.body += chunk
                    self.wake()
                    if len(self.body) > limits.BODY_BYTES:
                        self.problem = f"sent more than the limit of {limits.BODY_BYTES:,} bytes"
                        return
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            self.problem = f"at {upstream} failed: {type(error).__name__} {error}"
