"""`--network docker`: a Toxiproxy of our own in a container."""

from __future__ import annotations

import os
import socket
from contextlib import ExitStack

from graphchaos.common.errors import HarnessError, UsageError
from graphchaos.common.extras import install_extra
from graphchaos.network.toxiproxy import Toxiproxy
from graphchaos.processes import container
from graphchaos.processes.temporary_server import TemporaryServer

IMAGE = "ghcr.io/shopify/toxiproxy:2.11.0"
_ADVICE = (
    "--network docker needs a Docker engine on this machine, with host networking (a setting on "
    "Docker Desktop). CHAOS_TOXIPROXY_IMAGE names the image. --network auto needs no Docker."
)


class DockerToxiproxy(Toxiproxy):
    """It shares the host's network, because the gates listen only on loopback."""

    name = "docker"

    def __init__(self) -> None:
        if not container.is_available():
            raise UsageError(f"--network docker needs an extra: {install_extra('docker')}")
        with ExitStack() as stack:
            server = TemporaryServer("Toxiproxy's container", stack)
            image = os.environ.get("CHAOS_TOXIPROXY_IMAGE") or IMAGE
            command = ["-host", server.host, "-port", str(server.port)]
            container.start(server, image, command, port=None, advice=_ADVICE)
            address = (server.host, server.port)
            server.when_ready(lambda: socket.create_connection(address, timeout=1), OSError).close()
            try:
                super().__init__(f"http://{server.host}:{server.port}")
            except HarnessError as error:
                raise HarnessError(f"{error}\n{_ADVICE}") from None
            self._stack = stack.pop_all()

    def close(self) -> None:
        self._stack.close()
