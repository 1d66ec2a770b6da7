"""A progress bar, where there is a terminal to draw it on."""

from __future__ import annotations

from collections.abc import Hashable
from types import TracebackType
from typing import Self

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from graphchaos.formats.results import Run, Trial
from graphchaos.history import words
from graphchaos.history.redact import without_digests
from graphchaos.history.words import shortened
from graphchaos.runs.causes import bug_of, root_findings
from graphchaos.terminal.debugging import TerminalScreen
from graphchaos.terminal.text import console, styled

_NETWORKS = {"direct": "direct (no Toxiproxy, so no link faults)"}
_CONFINEMENTS = {"python": "python (none by the kernel, so no programs or native clients)"}


class ProgressBar:
    def __init__(self, *, hidden: bool = False, verbose: bool = False) -> None:
        self._verbose = verbose
        self.screen = TerminalScreen()
        screen = console(stderr=True)
        self._bar = Progress(
            BarColumn(),
            MofNCompleteColumn(),
            TextColumn("trials  {task.description}"),
            TimeElapsedColumn(),
            console=screen,
            transient=True,
            disable=hidden or not screen.is_terminal,
            refresh_per_second=5,
            redirect_stdout=False,
        )
        self._task = self._bar.add_task("", total=None)
        self._total = self._failed = 0
        self._found: set[Hashable] = set()
        self._is_long = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: type[BaseException] | BaseException | TracebackType | None) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def began(self, run: Run) -> None:
        if not run.scenarios:
            return
        network = _NETWORKS.get(run.network, run.network)
        what = (
            run.scenarios[0].name
            if len(run.scenarios) == 1
            else words.plural(len(run.scenarios), "scenario")
        )
        shard = f", shard {run.shard}" if run.shard else ""
        line = f"Testing {what}{shard}"
        if self._verbose:
            line += f"; network: {network}; isolation: {run.isolation}"
        elif run.network in _NETWORKS:
            line += ", without Toxiproxy"
        if run.confinement and (self._verbose or run.confinement in _CONFINEMENTS):
            line += f"; confinement: {_CONFINEMENTS.get(run.confinement, run.confinement)}"
        console().print(styled(line, "dim"))
        self._bar.start()
        self._is_long = run.command == "explore" or (
            run.command == "run" and bool(run.scenarios[1:])
        )

    def planned(self, more: int) -> None:
        self._total += more
        self._bar.update(self._task, total=self._total)

    def finished(self, trial: Trial) -> None:
        self._failed += trial.verdict == "fail"
        failed = f"[red]{self._failed} failed[/]" if self._failed else ""
        self._bar.update(self._task, advance=1, description=failed)
        for finding in root_findings(trial) if self._is_long else ():
            title = finding.title or shortened(finding.message.partition("\n")[0], 200)
            if self._found.isdisjoint(known_as := (title, bug_of(finding))):
                self._found.update(known_as)
                self._announce(without_digests(title))

    def _announce(self, title: str) -> None:
        line = Text.assemble(styled("Found: ", "red"), styled(title))
        out = console()
        # Only the bar's own console knows to print above it.
        is_shared = out.is_terminal and not self._bar.disable
        (self._bar.console if is_shared else out).print(line, soft_wrap=True)
