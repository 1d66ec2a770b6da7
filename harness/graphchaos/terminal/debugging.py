"""The user's end of `--show-output` and `--pdb`."""

from __future__ import annotations

import asyncio
import os
import threading
from contextlib import suppress

from graphchaos.terminal.text import printable


class TerminalScreen:
    def __init__(self) -> None:
        self._line: asyncio.Future[str] | None = None

    def show(self, text: str) -> None:
        print(printable(text.replace("\r\n", "\n")), end="", flush=True)

    async def read_line(self) -> str:
        """Empty at the end of the input. A line that nobody waits for any more goes to the next."""
        if self._line is None:
            self._line = asyncio.get_running_loop().create_future()
            threading.Thread(target=self._read, args=(self._line,), daemon=True).start()
        line = await asyncio.shield(self._line)
        self._line = None
        if not os.isatty(0) or not line:
            self.show(line or "\n")  # No terminal has echoed it.
        return line

    def _read(self, line: asyncio.Future[str]) -> None:
        # Not sys.stdin, whose lock this thread would still hold when the interpreter exits.
        data = b""
        with suppress(OSError):
            while not data.endswith(b"\n") and (byte := os.read(0, 1)):
                data += byte
        with suppress(RuntimeError):  # The run has ended.
            line.get_loop().call_soon_threadsafe(line.set_result, data.decode(errors="replace"))
