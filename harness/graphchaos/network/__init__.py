"""Chooses the network that `--network` names."""

from __future__ import annotations

import os
import shutil

from graphchaos.common.errors import UsageError
from graphchaos.network.base import GET_TOXIPROXY, Network

SERVER = "toxiproxy-server"


def open_network(choice: str) -> Network:
    if choice == "docker":
        from graphchaos.network.docker import DockerToxiproxy

        return DockerToxiproxy()
    url, binary = os.environ.get("TOXIPROXY_URL"), shutil.which(SERVER)
    if choice == "direct" or (choice == "auto" and not url and not binary):
        return Network()
    from graphchaos.network.toxiproxy import LocalToxiproxy, Toxiproxy

    if url:
        return Toxiproxy(url)
    if binary:
        return LocalToxiproxy(binary)
    raise UsageError(f"--network toxiproxy: there is no Toxiproxy here. {GET_TOXIPROXY}")
