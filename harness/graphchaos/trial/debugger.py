"""The harness's end of `--pdb`, for one trial."""

from __future__ import annotations

from typing import Protocol

from graphchaos.common.errors import HarnessError
from graphchaos.formats.protocol import Prompt, Ruling
from graphchaos.history.redact import Redactor
from graphchaos.plugin.probes import Probe


class Screen(Protocol):
    def show(self, text: str) -> None: ...

    async def read_line(self) -> str: ...


class Debugger:
    probe = Probe("graphchaos.worker.probes.debugger:install")

    def __init__(self, screen: Screen, title: str, redactor: Redactor) -> None:
        self._screen = screen
        self._title = title
        self._redactor = redactor
        self._speaker: int | None = None

    def _show(self, process: int, text: str) -> None:
        if process != self._speaker:
            self._speaker = process
            self._screen.show(f"── {self._title}; process {process}\n")
        self._screen.show(text)

    def echo(self, process: int, output: bytes) -> None:
        self._show(process, self._redactor.text(output.decode(errors="replace")))

    async def answer(self, process: int, prompt: Prompt) -> Ruling:
        """What the user asks pdb for is shown as it is, secrets too. None of it is saved."""
        if prompt.quit:
            raise HarnessError("the debugger was quit, so the run was stopped")
        self._show(process, prompt.text)
        return Ruling(prompt.id, typed=await self._screen.read_line() or "continue\n")
