"""Passes a request to a server that the user runs. Its reply is read whole, then passed on."""

from __future__ import annotations

from graphchaos import limits
from graphchaos_fakes import Reply, Request

_TIMEOUT_S = 600.0
_NOT_PASSED_ON = {"host", "connection", "content-length", "transfer-encoding", "expect"}


async def forward(upstream: str, request: Request) -> Reply:
    """Raises ConnectionError, with the cause in words."""
    import httpx

    base = upstream.rstrip("/")
    # OpenAI-style servers are quoted with their /v1, which the client's path repeats.
    if base.endswith("/v1") and request.path.startswith("/v1/"):
        base = base.removesuffix("/v1")
    url = base + request.path + (f"?{request.query}" if request.query else "")
    headers = {
        name: value.encode("latin-1")
        for name, value in request.headers.items()
        if name not in _NOT_PASSED_ON
    } | {"accept-encoding": b"identity"}
    body = bytearray()
    try:
        async with (
            httpx.AsyncClient(
                trust_env=False, timeout=_TIMEOUT_S, verify=base.startswith("https")
            ) as client,
            client.stream(
                request.method,
                url,
                headers=[(name.encode(), value) for name, value in headers.items()],
                content=request.body or None,
            ) as response,
        ):
            async for chunk in response.aiter_raw():
                body += chunk
                if len(body) > limits.BODY_BYTES:
                    raise ConnectionError(
                        f"sent more than the limit of {limits.BODY_BYTES:,} bytes"
                    )
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise ConnectionError(f"at {upstream} failed: {type(error).__name__} {error}") from None
    return Reply(response.status_code, dict(response.headers), bytes(body))
