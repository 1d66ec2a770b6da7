"""Gives each trial a whole Redis server, and uses it again once it is empty.

A numbered database would not do: an agent may select another, and all share scripts and channels.
"""

from __future__ import annotations

import os
import socket
from contextlib import ExitStack

from graphchaos.common.errors import UsageError
from graphchaos.databases import local_servers
from graphchaos.databases.base import CALL_TIMEOUT_S, Lease, as_our_failure


class RedisPool:
    is_users = False

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self._free = [self._start()]

    def _start(self) -> Lease:
        advice = "Install Redis, Valkey or Docker."
        try:
            server = local_servers.redis("redis", self._stack, advice)
        except UsageError as error:
            if not os.environ.get("CHAOS_REDIS_URL"):
                raise
            why = "'kind: redis' empties its server, so it never uses the one in CHAOS_REDIS_URL"
            raise UsageError(f"{why}, and {error}") from None
        lease = Lease("redis", server.host, server.port, "default", server.password, "0")
        server.when_ready(lambda: _run(lease), OSError)
        return lease

    def take(self, like: str = "") -> Lease:
        try:
            return self._free.pop()
        except IndexError:
            return self._start()

    def was_used(self, lease: Lease, thread: str) -> bool:
        return True

    def give_back(self, lease: Lease, thread: str) -> None:
        with as_our_failure("Redis", OSError, lease.password):
            _run(lease, "CLIENT KILL TYPE normal", "FLUSHALL", "SCRIPT FLUSH", "FUNCTION FLUSH")
        self._free.append(lease)


def _run(lease: Lease, *commands: str) -> None:
    """Each must have a reply of one line. An older server may refuse some."""
    lines = [f"AUTH {lease.password}", *commands, "PING"]
    with socket.create_connection((lease.host, lease.port), CALL_TIMEOUT_S) as connection:
        connection.sendall("".join(f"{line}\r\n" for line in lines).encode())
        with connection.makefile("rb") as replies:
            last = [replies.readline() for _ in lines][-1]
    if last != b"+PONG\r\n":
        raise ConnectionError(last.decode(errors="replace") or "it closed the connection")
