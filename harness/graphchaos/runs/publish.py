"""Writes a run's results, and has graphchaos_reports render them."""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path

from graphchaos.common.errors import HarnessError
from graphchaos.formats.results import Run
from graphchaos.runs.briefs import briefs_of
from graphchaos.runs.compare import baseline_text
from graphchaos.runs.folder import BASELINE, RunFolder
from graphchaos.runs.questions import ready_file
from graphchaos.scenario.project import PROJECT_FILE

_RENDER_TIMEOUT_S = 600.0
# It imports the libraries first and learns the folder after, so that this overlaps the trials.
_RENDER = """
import gc, os, sys
os.nice(5)
gc.disable()
import graphchaos_reports
graphchaos_reports.warm_up()
gc.freeze()
gc.enable()
if folder := os.fsdecode(sys.stdin.buffer.read()):
    graphchaos_reports.render(folder)
os._exit(0)
"""


class Renderer:
    """Another process: pandas and matplotlib take seconds to import, and would stall the gates."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def warm_up(self) -> subprocess.Popen[bytes]:
        self._process = self._process or subprocess.Popen(
            [sys.executable, "-P", "-c", _RENDER],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            start_new_session=True,
            # Its threads would spin on every core as NumPy loads, and the charts need none.
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        )
        return self._process

    def render(self, folder: Path) -> None:
        process = self.warm_up()
        try:
            _, errors = process.communicate(bytes(folder.resolve()), timeout=_RENDER_TIMEOUT_S)
        except subprocess.TimeoutExpired:
            raise HarnessError(
                f"the report took over {_RENDER_TIMEOUT_S:.0f} s to render"
            ) from None
        if process.returncode:
            cause = errors.decode(errors="replace").strip().rpartition("\n")[2]
            raise HarnessError(f"the results are in {folder}, but the report failed: {cause}")

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            with process:
                process.kill()


def publish(run: Run, folder: RunFolder, renderer: Renderer) -> None:
    run.briefs = briefs_of(run, folder.path)
    folder.save_run(run)
    if run.complete:
        folder.write(BASELINE, baseline_text(run))
    if run.questions:
        folder.write(PROJECT_FILE, ready_file(run))
    renderer.render(folder.path)
