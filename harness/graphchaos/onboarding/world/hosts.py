"""The service that stands for an address or a variable which the agent reached for."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import Any

from graphchaos.formats.hosts import NOT_HTTP_PORTS, SERVER_PORTS
from graphchaos.history.events import Request
from graphchaos.plugin.registry import registry
from graphchaos.plugin.stores import PROJECT
from graphchaos.scenario.services import RESERVED

_SCHEMES = {"postgres": "postgres", "postgresql": "postgres", "redis": "redis", "rediss": "redis"}
_SERVERS = {"redis": r"REDIS|VALKEY", "postgres": r"POSTGRES|DATABASE|(^|_)(PG|DB)(_|$)"}
_AN_ADDRESS = "URL|URI|DSN|CONN(ECTION)?_?(STR|STRING|INFO)?$"
_OTHER_SERVERS = "MONGO|MYSQL|MARIA|VECTOR|NEO4J|REST"
_PREFIXES = dict.fromkeys(("POSTGRES_", "POSTGRESQL_", "PG_", "PG"), "postgres")
_PARTS = {
    "HOST": "host",
    "SERVER": "host",
    "PORT": "port",
    "USER": "user",
    "USERNAME": "user",
    "USER_NAME": "user",
    "PASSWORD": "password",
    "PASS": "password",
    "DB": "database",
    "DATABASE": "database",
    "NAME": "database",
    "SSLMODE": "sslmode",
    "SSL_MODE": "sslmode",
}


def propose(address: str, taken: Collection[str]) -> tuple[str, dict[str, Any]] | None:
    """A name and settings for the service at `host:port`. None if it cannot be an HTTP one."""
    host, _, port = address.lower().rpartition(":")
    if not re.fullmatch(r"\w([\w.-]*[a-z0-9])?", host, re.ASCII) or port in NOT_HTTP_PORTS:
        return None
    if kind := registry().kind_at(host) or registry().kind_at(f"{host}:{port}"):
        return kind, {"kind": kind}
    host = "localhost" if host == "127.0.0.1" else host
    labels = [label for label in host.split(".")[:-1] if re.match("(?!(api|www)$)[a-z]", label)]
    name = unused_name(labels[-1] if labels else "api", taken)
    return name, {"kind": "http", "hosts": host if port in ("80", "443", "*") else f"{host}:{port}"}


def unused_name(wish: str, taken: Collection[str]) -> str:
    name = re.sub(r"[^a-z0-9]+", "_", wish.lower()).strip("_0123456789") or "data"
    used = {*taken, *registry().services, *RESERVED, PROJECT}
    numbered = (f"{name}{number}" for number in range(2, len(used) + 2))
    return next(each for each in (name, *numbered) if each not in used)


def kind_of(scheme: str) -> str | None:
    """The kind of data server that a URL with this scheme leads to."""
    return _SCHEMES.get(scheme.partition("+")[0].lower())


def server_kind(variable: str) -> str | None:
    """The kind of data server whose address a variable holds."""
    if not re.search(_AN_ADDRESS, variable) or re.search(_OTHER_SERVERS, variable):
        return None
    kinds = (kind for kind, pattern in _SERVERS.items() if re.search(pattern, variable))
    return next((kind for kind in kinds if kind in registry().services), None)


def kind_on_port(prefix: str, port: str) -> str | None:
    """A pooler or a container may have any port. The variables' names then say what it is."""
    return SERVER_PORTS.get(port) if port in NOT_HTTP_PORTS else server_kind(f"{prefix}URL")


def server_part(variable: str, kinds: Mapping[str, str]) -> tuple[str, str] | None:
    """For one such as `POSTGRES_HOST`: the kind of server, and the part of its address.

    `kinds` are by the prefixes that runs have shown, such as `DB_`.
    """
    for prefix, kind in {**_PREFIXES, **kinds}.items():
        if variable.startswith(prefix) and (part := _PARTS.get(variable.removeprefix(prefix))):
            return kind, part
    return None


def server_url(service: str, scheme: str) -> str:
    """With the driver that the project's own URL names, as in `postgresql+asyncpg`."""
    parts = "${N.user}:${N.password}@${N.host}:${N.port}/${N.database}".replace("N", service)
    return f"{scheme}://{parts}" if "+" in scheme else f"${{{service}.url}}"


def model_kind(request: Request) -> str | None:
    """Many providers and gateways speak another's protocol."""
    if "anthropic-version" in request.headers:
        return "anthropic"
    if "ollama" in request.headers.get("user-agent", ""):
        return "ollama"
    is_openai = re.search(
        r"/(chat/completions|v1/responses|v[0-9]/embeddings|text-embedding)$", request.path
    )
    return "openai" if is_openai else None
