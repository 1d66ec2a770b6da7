"""What lies between the agent and the gate. Calls block, so trials make them on a thread."""

from __future__ import annotations

import socket
from collections.abc import Mapping

from graphchaos.processes.ports import LOOPBACK

GET_TOXIPROXY = (
    "Install it (brew install toxiproxy, a release binary, or `make setup` with Go), "
    "then put toxiproxy-server on PATH or set TOXIPROXY_URL."
)


class ProxyLink:
    """One trial's way to one server. This one is direct, and takes no faults."""

    def __init__(self, host: str, port: int) -> None:
        self.host = host
        self.port = port

    def check(self) -> None:
        """Raises `HarnessError` if its proxy is gone."""

    def cut(self, name: str) -> None:
        raise NotImplementedError

    def mend(self, name: str) -> None:
        raise NotImplementedError

    def add_toxic(self, name: str, kind: str, stream: str, attributes: Mapping[str, int]) -> None:
        raise NotImplementedError

    def remove_toxic(self, name: str) -> None:
        raise NotImplementedError

    def close(self) -> None:
        pass


class Network:
    """`--network direct`. The others are subclasses."""

    name = "direct"
    takes_link_faults = False

    def link(self, host: str, port: int, listen: int = 0) -> ProxyLink:
        """`listen` is the proxy's own port, where there is a proxy. Default: any free one."""
        return ProxyLink(host, port)

    def close(self) -> None:
        pass


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return int(probe.getsockname()[1])
