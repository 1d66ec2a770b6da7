"""How a sealed process reports what it saw, if it has no channel to the harness."""

from __future__ import annotations

import _socket
import io
import json
import socket
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any


class Reporter:
    """It writes to a log that a trial's processes share."""

    def __init__(self, log: str | None = None) -> None:
        self._log = log

    def note(self, **fields: Any) -> None:
        if self._log:
            with suppress(FileNotFoundError), io.FileIO(self._log, "a") as log:
                log.write(json.dumps({"at": time.time(), **fields}).encode() + b"\n")

    def notes(self) -> Iterable[dict[str, Any]]:
        if self._log:
            with suppress(FileNotFoundError), io.FileIO(self._log) as log:
                return map(json.loads, log.readall().split(b"\n")[:-1])
        return ()

    def refused(self, address: str) -> None:
        self.note(refused=address)

    def doubt(self, message: str) -> None:
        self.note(doubt=message)

    def connect(self, sock: socket.socket, address: Any, service: str | None) -> None:
        if service:
            self.note(service=service)
        _socket.socket.connect(sock, address)
