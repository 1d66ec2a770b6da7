"""The commands that make, compare and render runs."""

from __future__ import annotations

import math
import os
import signal
import sys
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer
from typer import Argument, Option

from graphchaos.common.errors import HarnessError, UsageError
from graphchaos.runs.options import Options
from graphchaos.terminal.text import console, styled

if TYPE_CHECKING:
    from graphchaos.formats.results import Run
    from graphchaos.runs.session import RunProgress
    from graphchaos.runs.worked_out import WorkedOut
    from graphchaos.scenario import Scenario

INTERRUPTED = 130

Out = Annotated[
    Path | None, Option(metavar="DIR", help="The run folder, in place of chaos-runs/<time>.")
]
Durability = Annotated[
    list[str] | None,
    Option(metavar="MODE", help="Only these modes: sync, async or exit. Repeat it, or use commas."),
]
Jobs = Annotated[
    int | None, Option(metavar="N", help="Trials at a time. Default: cores + 2, at most 16.")
]
Seed = Annotated[int | None, Option(metavar="N", help="In place of the scenario's seed.")]
Clock = Annotated[
    str | None,
    Option(metavar="real|fast", help="In place of the scenario's clock. fast skips waits."),
]
Isolation = Annotated[
    str | None, Option(metavar="fork|spawn", help="Warm or cold processes. Default: fork on Linux.")
]
Network = Annotated[
    str,
    Option(
        metavar="auto|toxiproxy|docker|direct",
        help="auto takes TOXIPROXY_URL, else toxiproxy-server on PATH, else direct, "
        "under which a link fault is inconclusive.",
    ),
]
Shard = Annotated[str | None, Option(metavar="I/N", help="Run one of N shares of the trials.")]
BaselineFile = Annotated[
    Path | None, Option(metavar="FILE", help="Fail only on what is worse than in this run.")
]
Slowdown = Annotated[
    float | None, Option(metavar="RATIO", help="Also fail if a recovery is this many times slower.")
]
Cluster = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run trials on this Dask scheduler.")
]
Targets = Annotated[
    list[str] | None,
    Argument(
        metavar="[PATH]...",
        help="Scenarios, folders of them, or FILE.py:NAME. Default: this project's graphs.",
    ),
]
Python = Annotated[
    str | None,
    Option(metavar="PATH", help="The agent's environment. With no scenario, default: .venv."),
]
Unconfined = Annotated[
    bool, Option("--unconfined", help="Let the agent change real files, and not a copy.")
]
ShowOutput = Annotated[bool, Option("--show-output", help="Print what the agent prints and logs.")]
Pdb = Annotated[
    bool, Option("--pdb", help="Stop at breakpoint() and on an error. One job, and no timeout.")
]


def _preparation(
    arguments: list[str] | None, options: Options
) -> Callable[[float], Awaitable[Sequence[Scenario] | WorkedOut]]:
    """Checks the arguments now. What it returns gives the scenarios, or works them out."""
    if not arguments:
        _say("Looking for the agent, and running it against fakes to learn what it needs")
    from graphchaos.onboarding.targets import find_targets, names_a_graph
    from graphchaos.scenario import find_scenarios

    graphs = list(filter(names_a_graph, arguments)) if arguments else ["."]
    if graphs and graphs != (arguments or graphs):
        raise UsageError(f"{graphs[0]} is a graph. Give either graphs or scenarios, not both.")
    targets = find_targets(graphs, str(options.python) if options.python else None)
    written = [] if graphs else find_scenarios(arguments or ())

    async def prepare(deadline: float) -> Sequence[Scenario] | WorkedOut:
        if written:
            return written
        from graphchaos.onboarding.unscripted import for_a_run, work_out_worlds

        return for_a_run(await work_out_worlds(targets, options, _say, deadline))

    return prepare


def _say(line: str) -> None:
    console().print(styled(line, "dim"), soft_wrap=True)


def _options(arguments: dict[str, Any]) -> Options:
    given = {name: arguments[name] for name in Options.__dataclass_fields__}
    return Options(**{name: value for name, value in given.items() if value is not None})


def run(
    paths: Targets = None,
    out: Out = None,
    durability: Durability = None,
    jobs: Jobs = None,
    seed: Seed = None,
    clock: Clock = None,
    isolation: Isolation = None,
    network: Network = "auto",
    shard: Shard = None,
    baseline: BaselineFile = None,
    max_slowdown: Slowdown = None,
    cluster: Cluster = None,
    unconfined: Unconfined = False,
    show_output: ShowOutput = False,
    pdb: Pdb = False,
    python: Python = None,
) -> None:
    """Run scenarios under each durability mode."""
    options = _options(locals())
    prepare = _preparation(paths, options)
    from graphchaos.runs.session import run_scenarios

    async def start(progress: RunProgress) -> tuple[Run, Path]:
        return await run_scenarios(await prepare(math.inf), options, progress)

    _conduct(start, options)


def explore(
    paths: Targets = None,
    only: Annotated[
        list[str] | None,
        Option(metavar="FAMILY", help="Add only these, such as kill,cancel,outage."),
    ] = None,
    all: Annotated[
        bool, Option("--all", help="Add every family, whatever `explore` says.")
    ] = False,
    deploy_from: Annotated[
        str | None,
        Option("--from", metavar="FILE.py:NAME", help="Also start threads on this older graph."),
    ] = None,
    depth: Annotated[int, Option(metavar="1|2", help="How many faults to add to a trial.")] = 1,
    budget: Annotated[
        str | None,
        Option(metavar="TIME", help="Start no trial after this. Working out scenarios gets half."),
    ] = None,
    drain: Annotated[bool, Option("--drain", help="With --only term: drain on SIGTERM.")] = False,
    exhaustive: Annotated[
        bool, Option("--exhaustive", help="Run every trial, even where two must go alike.")
    ] = False,
    out: Out = None,
    durability: Durability = None,
    jobs: Jobs = None,
    seed: Seed = None,
    clock: Clock = None,
    isolation: Isolation = None,
    network: Network = "auto",
    shard: Shard = None,
    baseline: BaselineFile = None,
    max_slowdown: Slowdown = None,
    cluster: Cluster = None,
    unconfined: Unconfined = False,
    show_output: ShowOutput = False,
    pdb: Pdb = False,
    python: Python = None,
) -> None:
    """Find every fault point and try each one."""
    options = _options(locals())
    prepare = _preparation(paths, options)
    from graphchaos.search.explorer import explore_scenarios
    from graphchaos.search.settings import Search

    search = Search(
        only=only or (),
        all=all,
        deploy_from=deploy_from,
        depth=depth,
        budget=budget,
        drain=drain,
        exhaustive=exhaustive,
    )

    async def start(progress: RunProgress) -> tuple[Run, Path]:
        scenarios = await prepare(search.began + search.budget_s / 2)
        return await explore_scenarios(scenarios, search, options, progress)

    _conduct(start, options)


def compare(
    old: Annotated[Path, Argument(help="A run folder, results.json or baseline.json.")],
    new: Annotated[Path, Argument(help="The same, from the run to judge.")],
    max_slowdown: Slowdown = None,
) -> None:
    """Fail on what got worse between two runs."""
    from graphchaos.formats.results import EXIT_CODES
    from graphchaos.runs.compare import compare_runs
    from graphchaos.runs.folder import read_run
    from graphchaos.terminal.tables import STYLES, print_comparison
    from graphchaos_reports.markdown import comparison_document

    comparison = compare_runs(read_run(old), read_run(new), str(old), max_slowdown)
    print_comparison(console(), comparison)
    console().print(styled(f"\n{comparison.verdict.upper()}", f"bold {STYLES[comparison.verdict]}"))
    _add_step_summary(lambda: comparison_document(comparison.model_dump()).encode())
    raise typer.Exit(EXIT_CODES[comparison.verdict])


def report(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Run folders, or shards of one.")],
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="Default: a single run's own folder, else chaos-runs/<time>."),
    ] = None,
    baseline: BaselineFile = None,
    max_slowdown: Slowdown = None,
) -> None:
    """Merge saved runs, judge them under any new answers, and render them again."""
    from graphchaos.runs.merge import merge_runs

    _finish(*merge_runs(runs, out, baseline, max_slowdown))


def _conduct(
    start: Callable[[RunProgress], Coroutine[Any, Any, tuple[Run, Path]]], options: Options
) -> NoReturn:
    import asyncio

    from graphchaos.runs.session import Stopped
    from graphchaos.terminal.progress import ProgressBar

    async def until_signalled(progress: RunProgress) -> tuple[Run, Path] | Stopped:
        task = asyncio.current_task()
        assert task is not None
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            # A second signal leaves at once. Our processes end themselves when we are gone.
            asyncio.get_running_loop().add_signal_handler(
                number, lambda: os._exit(INTERRUPTED) if task.cancelling() else task.cancel()
            )
        try:
            return await start(progress)
        except Stopped as stopped:
            return stopped

    try:
        with ProgressBar(hidden=options.pdb or options.show_output) as progress:
            result = asyncio.run(until_signalled(progress))
    except asyncio.CancelledError:  # Before there was a run to save.
        raise typer.Exit(INTERRUPTED) from None
    if not isinstance(result, Stopped):
        _finish(*_with_answers(*result, options))
    if isinstance(result.cause, UsageError | HarnessError):
        raise result.cause
    _finish(result.run, result.folder, INTERRUPTED)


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


def _finish(run: Run, folder: Path, code: int | None = None) -> NoReturn:
    from graphchaos.runs.folder import SUMMARY
    from graphchaos.terminal.summary import print_run

    print_run(console(), run, folder)
    _add_step_summary((folder / SUMMARY).read_bytes)
    raise typer.Exit(run.exit_code if code is None else code)


def _add_step_summary(markdown: Callable[[], bytes]) -> None:
    if step_summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with open(step_summary, "ab") as file:
                file.write(markdown() + b"\n")
        except OSError as error:
            console(stderr=True).print(f"Warning: GITHUB_STEP_SUMMARY: {error.strerror}")
