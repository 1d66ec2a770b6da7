"""Runs a server that cannot outlive the harness, even when the harness is killed.

The guard is a small process in between. It stops the server when its own standard input closes.
"""

from __future__ import annotations

import os
import select
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import IO

_STOP_TIMEOUT_S = 10.0


class Guarded:
    def __init__(
        self,
        argv: Sequence[str],
        *,
        stop_with: signal.Signals = signal.SIGKILL,
        remove: str = "",
        log: IO[bytes] | None = None,
    ) -> None:
        """`remove` is a folder to delete once the server has stopped."""
        self._guard = subprocess.Popen(
            [sys.executable, "-I", "-S", __file__, str(int(stop_with)), remove, *argv],
            stdin=subprocess.PIPE,
            stdout=log or subprocess.DEVNULL,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

    @property
    def running(self) -> bool:
        return self._guard.poll() is None

    def stop(self) -> None:
        assert self._guard.stdin is not None
        self._guard.stdin.close()
        self._guard.wait(_STOP_TIMEOUT_S * 3)


def _guard(stop_with: str, remove: str, *argv: str) -> None:
    try:
        server = subprocess.Popen(argv, stdin=subprocess.DEVNULL, process_group=0)
        while server.poll() is None and not select.select([sys.stdin], [], [], 0.1)[0]:
            pass
        server.send_signal(int(stop_with))
        with suppress(subprocess.TimeoutExpired):
            server.wait(_STOP_TIMEOUT_S)
        with suppress(OSError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()
    finally:
        if remove:
            shutil.rmtree(remove, ignore_errors=True)


if __name__ == "__main__":
    _guard(*sys.argv[1:])
