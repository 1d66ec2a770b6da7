"""One call to a service, with its timeout, retries, breaker and error log."""

import asyncio
import random
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, Self

import httpx

from . import breaker as breakers
from .settings import Settings


class BadReply(Exception):
    """A 200 whose body is not what the service promises."""


@dataclass
class Call:
    """`run` and `arun` do not raise: they leave either `ok` and a `value`, or `errors`."""

    service: str
    request: httpx.Request
    parse: Callable[[httpx.Response], Any]
    settings: Settings
    timeout_s: float
    breaker: breakers.Breaker | None = None
    safe_to_repeat: bool = True
    ok: bool = False
    value: Any = None
    errors: list[dict[str, Any]] = field(default_factory=list)
    attempts: int = 0

    def run(self) -> Self:
        pause = self._first_pause()
        while pause is not None:
            time.sleep(pause)
            try:
                with httpx.Client(timeout=self.timeout_s) as client:
                    return self._succeed(client.send(self.request))
            except (httpx.HTTPError, BadReply) as error:
                pause = self._fail(error)
        return self

    async def arun(self) -> Self:
        pause = self._first_pause()
        while pause is not None:
            await asyncio.sleep(pause)
            try:
                async with httpx.AsyncClient(timeout=self.timeout_s) as client:
                    return self._succeed(await client.send(self.request))
            except (httpx.HTTPError, BadReply) as error:
                pause = self._fail(error)
        return self

    def _first_pause(self) -> float | None:
        """None if the breaker forbids the call."""
        self.breaker = self.breaker and breakers.before_call(self.breaker)
        if self._is_open():
            self._log("CircuitOpen", "not called, because its breaker is open")
            return None
        return 0

    def _is_open(self) -> bool:
        return self.breaker is not None and self.breaker["state"] == "open"

    def _succeed(self, response: httpx.Response) -> Self:
        response.raise_for_status()
        try:
            self.value = self.parse(response)
        except (ValueError, LookupError, TypeError, SyntaxError) as error:
            raise BadReply(repr(error)) from error
        self.ok = True
        self.breaker = self.breaker and breakers.closed()
        return self

    def _fail(self, error: Exception) -> float | None:
        """The pause before the next attempt, or None to give up."""
        self.attempts += 1
        response = error.response if isinstance(error, httpx.HTTPStatusError) else None
        message = f"HTTP {response.status_code}" if response else str(error) or "no reply"
        self._log(type(error).__name__, message)
        asked_s = retry_after(response) if response else 0
        self.breaker = self.breaker and breakers.after_failure(self.breaker, self.settings, asked_s)
        worth_it = is_transient(error) if self.safe_to_repeat else was_refused(error)
        if (
            not worth_it
            or self._is_open()
            or self.attempts >= self.settings.attempts
            or asked_s > self.settings.longest_pause_s
        ):
            return None
        backoff_s = self.settings.first_pause_s * 2 ** (self.attempts - 1)
        # Jitter only ever adds, so that no retry comes before Retry-After.
        return max(backoff_s, asked_s) + random.uniform(0, backoff_s / 2)

    def _log(self, kind: str, message: str) -> None:
        self.errors.append(
            {
                "time": datetime.now(UTC).isoformat(),
                "source": self.service,
                "type": kind,
                "message": message,
                "context": {"path": self.request.url.path, "attempt": self.attempts},
            }
        )


def is_transient(error: Exception) -> bool:
    if isinstance(error, httpx.HTTPStatusError):
        return error.response.status_code in (408, 429) or error.response.is_server_error
    return True


def was_refused(error: Exception) -> bool:
    """The service did not act, and may if it is asked again."""
    if isinstance(error, httpx.HTTPStatusError):
        return error.response.status_code in (429, 503)
    return isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)


def retry_after(response: httpx.Response) -> float:
    """The header holds seconds or a date."""
    header = response.headers.get("Retry-After", "0")
    try:
        return float(header)
    except ValueError:
        pass
    try:
        return parsedate_to_datetime(header).timestamp() - time.time()
    except ValueError:
        return 0
