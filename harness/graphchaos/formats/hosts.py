"""How the harness and the seal read the `hosts` of a trial's services."""

from __future__ import annotations

import fnmatch
from collections.abc import Iterable, Mapping
from typing import Any

_LOOPBACK = ("localhost", "127.0.0.1", "::1", "0.0.0.0", "::", "")

SERVER_PORTS = {"5432": "postgres", "6379": "redis"}
NOT_HTTP_PORTS = frozenset(
    map(str, (22, 25, 53, 465, 587, 1433, 3306, 5432, 5672, 6379, 9092, 27017))
)


def service_of_host(hosts: Mapping[str, str], name: str, port: Any) -> str | None:
    """`hosts` maps name[:port] to a service. With no port, any service that has that name."""
    for pattern, service in hosts.items():
        host, _, only_port = pattern.partition(":")
        on_port = not port or only_port in ("", str(port))
        if on_port and matches(canonical(name), canonical(host)):
            return service
    return None


def matches(name: str, pattern: str) -> bool:
    """A plain name spares each process the compiling of a regular expression."""
    is_plain = {*"*?["}.isdisjoint(pattern)
    return name == pattern if is_plain else fnmatch.fnmatchcase(name, pattern)


def canonical(name: str) -> str:
    name = plain_host(name.lower().rstrip("."))
    return "localhost" if name in _LOOPBACK else name


def plain_host(host: str) -> str:
    return host.removeprefix("::ffff:")


def names_a_proxy(variables: Iterable[str]) -> bool:
    return any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in variables)
