"""The commands that make, compare and render runs."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from graphchaos.cli import conducting
from graphchaos.cli.options import (
    AsJson,
    BaselineFile,
    Clock,
    Cluster,
    Durability,
    Isolation,
    Jobs,
    Network,
    Out,
    Pdb,
    Python,
    Seed,
    Shard,
    ShowOutput,
    Slowdown,
    Targets,
    Unconfined,
    Verbose,
    options_from,
)
from graphchaos.common.errors import UsageError
from graphchaos.runs.options import Options
from graphchaos.terminal.text import console, styled

if TYPE_CHECKING:
    from graphchaos.formats.results import Run
    from graphchaos.runs.session import RunProgress
    from graphchaos.runs.worked_out import WorkedOut
    from graphchaos.scenario import Scenario


def _preparation(
    arguments: list[str] | None, options: Options
) -> Callable[[float], AbstractAsyncContextManager[Sequence[Scenario] | WorkedOut]]:
    """Checks the arguments now. What it returns gives the scenarios, or works them out."""
    began = time.monotonic()
    if not arguments:
        conducting.say("Looking for the agent, and running it against fakes to learn what it needs")
    from graphchaos.onboarding.targets import find_targets, names_a_graph
    from graphchaos.scenario import find_scenarios

    graphs = list(filter(names_a_graph, arguments)) if arguments else ["."]
    if graphs and graphs != (arguments or graphs):
        raise UsageError(f"{graphs[0]} is a graph. Give either graphs or scenarios, not both.")
    targets = find_targets(graphs, str(options.python) if options.python else None)
    written = [] if graphs else find_scenarios(arguments or ())

    def prepare(budget_s: float) -> AbstractAsyncContextManager[Sequence[Scenario] | WorkedOut]:
        if written:
            return nullcontext(written)
        from graphchaos.onboarding.unscripted import working_out

        return working_out(targets, options, conducting.say, began, budget_s)

    return prepare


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
    verbose: Verbose = False,
    as_json: AsJson = False,
) -> None:
    """Run scenarios under each durability mode."""
    options = options_from(locals())

    async def start(progress: RunProgress) -> tuple[Run, Path]:
        from graphchaos.runs.session import run_scenarios

        async with prepare(math.inf) as scenarios:
            return await run_scenarios(scenarios, options, progress)

    with conducting.output(verbose=verbose, as_json=as_json) as output:
        prepare = _preparation(paths, options)
        conducting.conduct(start, options, output)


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
    verbose: Verbose = False,
    as_json: AsJson = False,
) -> None:
    """Find every fault point and try each one."""
    options = options_from(locals())
    with conducting.output(verbose=verbose, as_json=as_json) as output:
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
            async with prepare(search.budget_s) as scenarios:
                return await explore_scenarios(scenarios, search, options, progress)

        conducting.conduct(start, options, output)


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
    conducting.add_step_summary(lambda: comparison_document(comparison.model_dump()).encode())
    raise typer.Exit(EXIT_CODES[comparison.verdict])


def report(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Run folders, or shards of one.")],
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="Default: a single run's own folder, else chaos-runs/<time>."),
    ] = None,
    baseline: BaselineFile = None,
    max_slowdown: Slowdown = None,
    verbose: Verbose = False,
    as_json: AsJson = False,
) -> None:
    """Merge saved runs, judge them under any new answers, and render them again."""
    from graphchaos.runs.merge import merge_runs

    with conducting.output(verbose=verbose, as_json=as_json) as output:
        conducting.finish(*merge_runs(runs, out, baseline, max_slowdown), output)
