"""What the replies of a server say about a job that it finishes in the background."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import httpx

from graphchaos.formats.paths import MISSING, dig
from graphchaos.scenario import variables
from graphchaos.scenario.model import REPLY, Poll

_WHOLE_REFERENCE = re.compile(r"\$\{[^{}]*\}")


class NowhereToPoll(Exception):
    pass


def content(response: httpx.Response) -> Any:
    with suppress(ValueError):
        return json.loads(response.content)
    return response.text


def is_pending(response: httpx.Response, poll: Poll) -> bool:
    if response.status_code == httpx.codes.ACCEPTED:
        return True
    data = content(response)
    return response.is_success and any(
        dig(data, path) not in values for path, values in poll.until.items()
    )


def on_the_server(response: httpx.Response, link: str) -> str:
    """Only its path and query: a server may know itself by its public name, or its last port."""
    try:
        return response.url.join(link).raw_path.decode()
    except httpx.InvalidURL as error:
        raise NowhereToPoll(f"'{link}' cannot be polled: {error}") from None


def where_to_poll(response: httpx.Response, poll: Poll, expand: Callable[[str], str]) -> str:
    """`expand` gives the value of any other variable."""
    if poll.path is None:
        if link := response.headers.get("location") or response.headers.get("operation-location"):
            return on_the_server(response, link)
        raise NowhereToPoll("the reply has no Location header, so `poll` needs a `path`")
    is_link = bool(_WHOLE_REFERENCE.fullmatch(poll.path))

    def lookup(name: str) -> str:
        if not name.startswith(REPLY):
            return expand(f"${{{name}}}")
        value = dig(content(response), name.removeprefix(REPLY))
        if value is MISSING or not isinstance(value, str | int):
            raise NowhereToPoll(f"`poll.path` needs ${{{name}}}, which the reply lacks")
        return str(value) if is_link else quote(str(value), safe="")

    path = variables.expand(poll.path, lookup)
    return on_the_server(response, path if is_link or "://" in path else f"/{path.lstrip('/')}")
