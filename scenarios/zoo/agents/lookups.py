"""One call to Wikipedia, with every way to retry it badly."""

import contextlib
import time
from typing import TypedDict

import httpx
import requests
from chains import chain
from clients import search, search_url
from langgraph.types import RetryPolicy


class Lookup(TypedDict, total=False):
    query: str
    answer: str


def lookup(node, **options):
    return chain(Lookup, {"look_up": node}, **options)


def with_httpx(state):
    return {"answer": search("wikipedia", state["query"])}


def with_requests(state):
    reply = requests.get(search_url("wikipedia", state["query"]), timeout=30)
    reply.raise_for_status()
    return {"answer": reply.text[:200]}


def is_transient(error):
    if isinstance(error, httpx.HTTPStatusError | requests.HTTPError):
        return error.response.status_code in (408, 429) or error.response.status_code >= 500
    return isinstance(error, httpx.TransportError | requests.ConnectionError | requests.Timeout)


def is_5xx(error):
    return isinstance(error, httpx.HTTPStatusError) and error.response.status_code >= 500


# LangGraph 1.3's default policy retries only 5xx from httpx, but every status from requests.
# These two spell that out, so that they keep their bugs whatever the default becomes.
only_5xx = lookup(with_httpx, retry_policy=RetryPolicy(retry_on=is_5xx))
every_status = lookup(with_requests, retry_policy=RetryPolicy(retry_on=requests.HTTPError))

httpx_default = lookup(with_httpx, retry_policy=RetryPolicy())
httpx_transient = lookup(with_httpx, retry_policy=RetryPolicy(retry_on=is_transient))
requests_transient = lookup(with_requests, retry_policy=RetryPolicy(retry_on=is_transient))


def wait_as_asked(state):
    try:
        return with_httpx(state)
    except httpx.HTTPStatusError as error:
        time.sleep(float(error.response.headers.get("Retry-After", 0)))
        raise


waits_as_asked = lookup(wait_as_asked, retry_policy=RetryPolicy())


def hammer(state):
    for _ in range(3):
        with contextlib.suppress(httpx.HTTPStatusError):
            return with_httpx(state)
    return with_httpx(state)


hammers = lookup(hammer)
backs_off = lookup(
    with_httpx,
    retry_policy=RetryPolicy(initial_interval=2, backoff_factor=2, jitter=True, max_attempts=4),
)


def wait_for_ever(state):
    return {"answer": search("wikipedia", state["query"], timeout=None)}


def give_up_in_time(state):
    try:
        return {"answer": search("wikipedia", state["query"], timeout=30)}
    except httpx.TimeoutException:
        return {"answer": "Wikipedia is not answering. Please try again later."}


no_timeout = lookup(wait_for_ever)
with_timeout = lookup(give_up_in_time)
steady_waits = lookup(with_httpx, retry_policy=RetryPolicy(jitter=False))
