"""The caller of an entry: a webhook, a job or a person, who sends an input again if it fails."""

from __future__ import annotations

from collections.abc import Callable
from http.cookies import SimpleCookie
from typing import Any

import httpx

from graphchaos.formats.paths import MISSING, dig
from graphchaos.formats.protocol import HttpRequest
from graphchaos.history.events import TurnEnded
from graphchaos.scenario import Scenario, variables
from graphchaos.scenario.entry import AppRequest, ScriptRun
from graphchaos.scenario.model import REPLY

# Before each further try: the wait on the fast clock, and the most real time that it may take.
BACK_OFF_S = ((1.0, 0.1), (30.0, 0.5), (300.0, 2.0))
_TRY_LATER = (408, 425, 429)
_UNDER_WAY = (409, 423)  # To an input that was sent before, this may mean "not yet" or "done".


class UnusableInput(Exception):
    pass


class EntryCaller:
    def __init__(self, scenario: Scenario, expand: Callable[[Any], Any]) -> None:
        self._scenario, self._expand = scenario, expand
        self._replies: list[Any] = []
        self._cookies = SimpleCookie()

    def prepare(self, stated: Any) -> Any:
        """Returns the input as the worker takes it. Raises `UnusableInput`."""
        input = self._filled(stated)
        if self._scenario.entry_kind == "script":
            return dict(ScriptRun.model_validate(input))
        return self._request(input) if self._scenario.entry_kind == "app" else input

    def _filled(self, stated: Any) -> Any:
        def look_up(name: str) -> str:
            if name.startswith(REPLY):
                return self._from_a_reply(name)
            return str(self._expand(f"${{{name}}}"))

        return variables.expand(stated, look_up)

    def _from_a_reply(self, name: str) -> str:
        for reply in reversed(self._replies):
            # A stream's reply is the list of its events, and any of them may have the value.
            for data in (reply, *(reply if isinstance(reply, list) else ())):
                value = dig(data, name.removeprefix(REPLY))
                if value is not MISSING and isinstance(value, str | int | float):
                    return str(value)
        raise UnusableInput(f"it needs ${{{name}}}, which no earlier reply has")

    def _request(self, input: dict[str, Any]) -> HttpRequest:
        try:
            asked = AppRequest.model_validate(input)
            cookies = "; ".join(f"{name}={each.value}" for name, each in self._cookies.items())
            headers = httpx.Headers({"cookie": cookies} if cookies else {}, encoding="utf-8")
            for more in (self._filled(self._scenario.headers), asked.headers):
                headers.update(httpx.Headers(more, encoding="utf-8"))
            url = httpx.URL(f"http://localhost{asked.path}")
            request = httpx.Request(
                asked.method,
                url.copy_merge_params(asked.query) if asked.query else url,
                headers=headers,
                json=asked.json_,
                data=asked.form,
                content=asked.body,
            )
        except (ValueError, httpx.InvalidURL):
            # Their messages quote the values, which may be secrets.
            raise UnusableInput("with its variables filled in, it is no valid request") from None
        lines = [(name.lower(), value) for name, value in request.headers.raw]
        return HttpRequest(asked.method, request.url.raw_path.decode(), lines, request.read())

    def take_cookies(self, headers: list[str]) -> None:
        for header in headers:
            self._cookies.load(header)

    def take_reply(self, ended: TurnEnded, *, was_sent_before: bool, is_last_try: bool) -> bool:
        """Returns whether the caller would send the input again.

        An app may refuse an input that it has had already. That ends the turn, and is no error.
        """
        status = ended.status or 500
        may_pass = status in _TRY_LATER or status >= 500
        if ended.error and was_sent_before and not may_pass:
            if status in _UNDER_WAY and not is_last_try:
                return True
            ended.error = None
        if ended.error is None:
            self._replies.append(ended.state)
        return bool(ended.error) and may_pass
