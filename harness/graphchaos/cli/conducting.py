"""Takes a command's run from its start to its output and exit code."""

from __future__ import annotations

import math
import os
import signal
import sys
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, TextIO

import typer

from graphchaos.common.errors import HarnessError, UsageError
from graphchaos.runs.options import Options
from graphchaos.terminal.text import console, styled

if TYPE_CHECKING:
    from graphchaos.formats.results import Run
    from graphchaos.runs.session import RunProgress

INTERRUPTED = 130
_ONE_SIGNAL_S = 0.25  # `timeout` and `uv run` pass on a signal that our group has had too.


class Output(NamedTuple):
    verbose: bool
    json_to: TextIO | None


@contextmanager
def output(*, verbose: bool, as_json: bool) -> Iterator[Output]:
    chosen = Output(verbose, sys.stdout if as_json else None)
    with redirect_stdout(sys.stderr) if as_json else nullcontext():
        yield chosen


def say(line: str) -> None:
    console().print(styled(line, "dim"), soft_wrap=True)


def conduct(
    start: Callable[[RunProgress], Coroutine[Any, Any, tuple[Run, Path]]],
    options: Options,
    output: Output,
) -> NoReturn:
    import asyncio

    from graphchaos.runs.session import Stopped
    from graphchaos.terminal.progress import ProgressBar

    async def until_signalled(progress: RunProgress) -> tuple[Run, Path] | Stopped:
        task = asyncio.current_task()
        assert task is not None
        first_at = math.inf

        def on_signal() -> None:
            nonlocal first_at
            if first_at == math.inf:
                first_at = time.monotonic()
                task.cancel()
            elif time.monotonic() - first_at > _ONE_SIGNAL_S:
                os._exit(INTERRUPTED)  # Our processes end themselves when we are gone.

        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, on_signal)
        try:
            return await start(progress)
        except Stopped as stopped:
            return stopped

    try:
        with ProgressBar(
            hidden=options.pdb or options.show_output, verbose=output.verbose
        ) as progress:
            result = asyncio.run(until_signalled(progress))
    except asyncio.CancelledError:  # Before there was a run to save.
        raise typer.Exit(INTERRUPTED) from None
    if not isinstance(result, Stopped):
        finish(*(result if output.json_to else _with_answers(*result, options)), output)
    if isinstance(result.cause, UsageError | HarnessError):
        raise result.cause
    finish(result.run, result.folder, output, INTERRUPTED)


def _with_answers(run: Run, folder: Path, options: Options) -> tuple[Run, Path]:
    """On a terminal, asks the run's questions, saves the answers and judges it again."""
    if not (run.questions and sys.stdin.isatty() and sys.stdout.isatty()):
        return run, folder
    from graphchaos.runs.judging_again import root_of
    from graphchaos.runs.merge import merge_runs
    from graphchaos.runs.questions import save_answers
    from graphchaos.scenario.project import PROJECT_FILE
    from graphchaos.terminal.questions import ask

    if not (answers := ask(console(), run.questions)):
        return run, folder
    asking = {trial.scenario for trial in run.trials if trial.questions}
    for root in {root_of(each) for each in run.scenarios if each.name in asking}:
        save_answers(root / PROJECT_FILE, answers)
        console().print(styled(f"\nSaved in {root / PROJECT_FILE}"), soft_wrap=True)
    return merge_runs([folder], None, options.baseline, options.max_slowdown)


def finish(run: Run, folder: Path, output: Output, code: int | None = None) -> NoReturn:
    from graphchaos.runs.folder import SUMMARY
    from graphchaos.terminal import for_machines
    from graphchaos.terminal.summary import print_run

    print_run(console(), run, folder, verbose=output.verbose)
    if os.environ.get("GITHUB_ACTIONS") == "true":
        print(*for_machines.github_annotations(run), sep="\n", file=sys.stderr)
    if output.json_to:
        print(for_machines.as_json(run, folder), file=output.json_to)
    add_step_summary((folder / SUMMARY).read_bytes)
    raise typer.Exit(run.exit_code if code is None else code)


def add_step_summary(markdown: Callable[[], bytes]) -> None:
    if step_summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with open(step_summary, "ab") as file:
                file.write(markdown() + b"\n")
        except OSError as error:
            console(stderr=True).print(f"Warning: GITHUB_STEP_SUMMARY: {error.strerror}")
