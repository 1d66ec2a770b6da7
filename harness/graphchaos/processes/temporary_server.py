"""A server that lasts for one run: a free loopback port, a password, a folder and a guard."""

from __future__ import annotations

import os
import secrets
import shutil
import signal
import stat
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar

from graphchaos.common.errors import HarnessError
from graphchaos.processes.guard import Guarded
from graphchaos.processes.ports import LOOPBACK, reserve_port

T = TypeVar("T")


class TemporaryServer:
    host = LOOPBACK

    def __init__(self, name: str, stack: ExitStack) -> None:
        self.name = name
        self.port = stack.enter_context(reserve_port())
        self.password = secrets.token_hex(16)
        self.folder = Path(tempfile.mkdtemp(prefix="graphchaos-server-", dir=_temporary_folder()))
        stack.callback(shutil.rmtree, self.folder, ignore_errors=True)
        self._log = stack.enter_context(tempfile.TemporaryFile("a+b"))  # noqa: SIM115
        self._stack = stack

    def start(
        self,
        argv: Sequence[str],
        *,
        stop_with: signal.Signals = signal.SIGKILL,
        timeout_s: float = 60.0,
        advice: str = "",
    ) -> None:
        """`advice` is what to do instead, should it not start."""
        self._deadline, self._advice = time.monotonic() + timeout_s, advice
        self._process = Guarded(argv, stop_with=stop_with, remove=str(self.folder), log=self._log)
        self._stack.callback(self._process.stop)

    def when_ready(self, connect: Callable[[], T], not_yet: type[Exception]) -> T:
        while True:
            try:
                return connect()
            except not_yet as error:
                if not self._process.running or time.monotonic() > self._deadline:
                    why = (self._last_output() or str(error)).replace(self.password, "[redacted]")
                    message = f"{self.name} did not start: {why}\n{self._advice}"
                    raise HarnessError(message.strip()) from None
            time.sleep(0.02)

    def _last_output(self) -> str:
        self._log.seek(0)
        return "\n".join(self._log.read().decode(errors="replace").strip().splitlines()[-5:])


def _temporary_folder() -> str:
    """A server that gives up root must still be able to reach its files."""
    usual = Path(tempfile.gettempdir()).resolve()
    is_open = all(folder.stat().st_mode & stat.S_IXOTH for folder in (usual, *usual.parents))
    return str(usual) if is_open or os.geteuid() != 0 else "/tmp"
