"""`chaos report`: several saved runs, or shards of one, as a single run."""

from __future__ import annotations

import os
import shlex
import shutil
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from graphchaos.common.errors import UsageError
from graphchaos.formats.results import Run, Trial
from graphchaos.history import words
from graphchaos.runs.causes import merge_explorations
from graphchaos.runs.compare import compare_runs
from graphchaos.runs.folder import RESULTS, RunFolder, file_in, read_run, results_file
from graphchaos.runs.judging_again import apply_new_answers
from graphchaos.runs.publish import Renderer, publish
from graphchaos.runs.verdict import conclude
from graphchaos_reports.words import short_path

_MISSING = "The run is incomplete. Missing shard:"
_MIXED = (
    " These are not all shards of the same command and scenarios, or they planned different trials."
)
_UNFINISHED = "The run is incomplete: it was stopped before it had finished."
_NOT_COMPARED = "Only the parts were compared with a baseline. Give --baseline to gate the whole."
_MOST_NAMED = 20


def merge_runs(
    paths: Sequence[str | os.PathLike[str]],
    out: str | os.PathLike[str] | None,
    baseline: str | os.PathLike[str] | None = None,
    max_slowdown: float | None = None,
) -> tuple[Run, Path]:
    """One run with no `out` is rendered again where it is."""
    if max_slowdown is not None and baseline is None:
        raise UsageError("--max-slowdown needs --baseline")
    homes = [results_file(path).parent for path in paths]
    runs = [read_run(path) for path in paths]
    in_place = len(runs) == 1 and (out is None or Path(out).resolve() == homes[0].resolve())
    if in_place and results_file(paths[0]).name != RESULTS:
        raise UsageError(f"{paths[0]}: this is not a run folder, so give --out")
    if not in_place and out and Path(out).resolve() in [home.resolve() for home in homes]:
        raise UsageError(f"--out {out}: that is one of the runs to merge")
    was_compared = any(run.comparison for run in runs)
    for run, home in zip(runs, homes, strict=True):
        verdict = run.verdict
        apply_new_answers(run, home)
        run.comparison = run.comparison if run.verdict == verdict else None
    merged = combine(runs)
    if baseline:
        merged.comparison = compare_runs(read_run(baseline), merged, str(baseline), max_slowdown)
        merged.warnings = [warning for warning in merged.warnings if warning != _NOT_COMPARED]
    elif was_compared and not merged.comparison:
        merged.warnings.append(_NOT_COMPARED)
    folder, renderer = RunFolder(homes[0] if in_place else out, keep=in_place), Renderer()
    try:
        renderer.warm_up()
        if not in_place:
            for run, home in zip(runs, homes, strict=True):
                _copy_files(run, home, merged, folder)
            _point_replays_at(folder.path, merged)
        publish(merged, folder, renderer)
    finally:
        renderer.close()
        folder.close()
    return merged, folder.path


def combine(runs: list[Run]) -> Run:
    """Leaves in each of `runs` only the trials that were taken from it."""
    for run in runs:
        lacks_shards = any(problem.startswith(_MISSING) for problem in run.problems)
        if not run.complete and not lacks_shards and _UNFINISHED not in run.problems:
            run.problems.append(_UNFINISHED)
        if run.shard:  # Which shards it lacks is worked out again.
            run.problems = [p for p in run.problems if not p.startswith(_MISSING)]
    merged = _join(runs) if runs[1:] else runs[0]
    was_sharded = any(run.shard for run in runs)
    _account_for_shards(merged, runs)
    merged.complete = not any(p.startswith((_MISSING, _UNFINISHED)) for p in merged.problems)
    if was_sharded and merged.complete:
        _require_one_plan(merged)
    if was_sharded:  # It was of one share only.
        merged.comparison = None
    conclude(merged)
    return merged


def _join(runs: list[Run]) -> Run:
    def joined(values: list[str | None]) -> str:
        return ", ".join(dict.fromkeys(v for each in values if each for v in each.split(", ")))

    trials: dict[str, Trial] = {}
    for trial in (trial for run in runs for trial in run.trials):
        # The same trial twice: a later pass must not hide an earlier failure.
        rank = ("skipped", "pass", "inconclusive", "fail").index
        if trial.id not in trials or rank(trial.verdict) >= rank(trials[trial.id].verdict):
            trials[trial.id] = trial
    for run in runs:
        run.trials = [trial for trial in run.trials if trials[trial.id] is trial]
    scenarios = {scenario.name: scenario.model_copy() for run in runs for scenario in run.scenarios}
    for scenario in (scenario for run in runs for scenario in run.scenarios):
        kept = scenarios[scenario.name]
        kept.modes = list(dict.fromkeys([*kept.modes, *scenario.modes]))
        kept.known_failures = scenario.known_failures | kept.known_failures
        # A run from before subgraphs and tools were recorded knows less of the same graph.
        if not (kept.graph and kept.graph.all_nodes):
            knows_more = scenario.graph and scenario.graph.all_nodes
            kept.graph = scenario.graph if knows_more else kept.graph or scenario.graph
    merged = Run(
        verdict="inconclusive",
        network=joined([run.network for run in runs]),
        verified=[each for run in runs for each in run.verified],
        command="explore" if any(run.command == "explore" for run in runs) else "run",
        shard=joined([run.shard for run in runs]) or None,
        started=min(run.started for run in runs),
        duration_s=round(sum(run.duration_s or 0 for run in runs), 2),
        isolation=joined([run.isolation for run in runs]) or None,
        confinement=joined([run.confinement for run in runs]) or None,
        tested=list(dict.fromkeys(line for run in runs for line in run.tested)),
        guesses=list(dict.fromkeys(guess for run in runs for guess in run.guesses)),
        versions=runs[-1].versions,
        questions=None if all(run.questions is None for run in runs) else [],
        warnings=[warning for run in runs for warning in run.warnings],
        problems=list(dict.fromkeys(problem for run in runs for problem in run.problems)),
        scenarios=list(scenarios.values()),
        trials=list(trials.values()),
        excerpts=list({each.source: each for run in runs for each in run.excerpts}.values()),
    )
    merged.sort_trials()
    merged.explorations = merge_explorations([e for run in runs for e in run.explorations], merged)
    return merged


def _account_for_shards(merged: Run, runs: list[Run]) -> None:
    """Shards belong together when they divided the same work into the same number of shares."""
    groups: dict[tuple[int, str], set[int]] = defaultdict(set)
    for run in runs:
        plan = (
            run.command,
            [(each.name, each.modes, each.seed, each.clock) for each in run.scenarios],
            [(each.depth, each.plan) for each in run.explorations],
        )
        for shard in run.shard.split(", ") if run.shard else ():
            index, count = map(int, shard.split("/"))
            groups[count, repr(plan)].add(index)
    missing = [
        f"{index}/{count}"
        for (count, _), present in groups.items()
        for index in range(1, count + 1)
        if index not in present
    ]
    one_run = len(groups) == 1 and all(run.shard for run in runs)
    if missing:
        names = ", ".join(missing[:_MOST_NAMED]) + (", …" if missing[_MOST_NAMED:] else "")
        why = "" if one_run else _MIXED
        merged.problems.append(f"{_MISSING} {names}.{why}")
    # A mixture cannot say whose shards it holds, so a later merge cannot complete it.
    if not missing or not one_run:
        merged.shard = None


def _require_one_plan(merged: Run) -> None:
    """For shards that were saved without a `plan`: a kill that only others saw was not tried."""
    for exploration in merged.explorations:
        cells = (cell for row in exploration.crash_map for cell in row.cells.values())
        if not exploration.untried and (left := sum(cell.state == "untried" for cell in cells)):
            merged.problems.append(
                f"The shards of {exploration.scenario} planned different trials, so none tried "
                f"{words.plural(left, 'kill')}. Give each the same flags, or run it unsharded."
            )


def _copy_files(run: Run, home: Path, merged: Run, folder: RunFolder) -> None:
    histories = [
        name
        for trial in run.trials
        for name in (trial.history, trial.second_history, trial.shifted_history)
    ]
    for case in filter(None, (trial.case for trial in run.trials)):
        histories += [*case.baseline, *case.alternative, case.control]
    wanted = {cause.file for each in merged.explorations for cause in each.causes}
    failures = wanted & {cause.file for each in run.explorations for cause in each.causes}
    for kind, names in (("histories", histories), ("failures", failures)):
        for name in filter(None, set(names)):
            if Path(name).parent == Path(kind) and (source := file_in(home, name)):
                with folder.writing():
                    (folder.path / kind).mkdir(exist_ok=True)
                    shutil.copyfile(source, folder.path / name)


def _point_replays_at(folder: Path, merged: Run) -> None:
    saved = {c.trial: c.file for each in merged.explorations for c in each.causes if c.file}
    for trial in merged.trials:
        if trial.id in saved:
            trial.replay = shlex.join(["chaos", "run", short_path(folder / saved[trial.id])])
        elif trial.explored:
            trial.replay = None
