"""Ports for `${port}`, which must stay free while the server that uses one is down."""

from __future__ import annotations

import random
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from graphchaos.common.errors import HarnessError

LOOPBACK = "127.0.0.1"

# Below the range from which the kernel picks, so that no gate or connection is handed one.
_RANGE = range(20000, 32000)


@contextmanager
def reserve_port() -> Iterator[int]:
    """Holds the same number in UDP, as a lock that other runs of ours respect."""
    for port in random.sample(_RANGE, 100):
        with socket.socket(type=socket.SOCK_DGRAM) as lock:
            if _claim(lock, port):
                yield port
                return
    raise HarnessError("there is no free port for ${port}")


def refusing(host: str, port: int) -> socket.socket:
    """Until it is closed, keeps a port that refuses connections from going to another trial."""
    holder = socket.socket()
    # macOS ignores a connection to a port that is bound and not listening, so the client hangs.
    if sys.platform == "linux":
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((host, port))
    return holder


def _claim(lock: socket.socket, port: int) -> bool:
    with suppress(OSError), socket.socket() as probe:
        lock.bind((LOOPBACK, port))
        probe.bind((LOOPBACK, port))
        return True
    return False
