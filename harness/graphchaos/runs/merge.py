"""`chaos report`: several saved runs, or shards of one, as a single run."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from graphchaos.errors import UsageError
from graphchaos.results import Run, Trial
from graphchaos.runs.folder import RunFolder, read_run, results_file
from graphchaos.runs.publish import Renderer, publish
from graphchaos.runs.verdict import conclude
from graphchaos.search.summary import merge_explorations


def merge_runs(
    paths: Sequence[str | os.PathLike[str]], out: str | os.PathLike[str] | None
) -> tuple[Run, Path]:
    """One run with no `out` is rendered again where it is."""
    homes = [results_file(path).parent for path in paths]
    runs = [read_run(path) for path in paths]
    in_place = len(runs) == 1 and (out is None or Path(out).resolve() == homes[0].resolve())
    if in_place and results_file(paths[0]).name != "results.json":
        raise UsageError(f"{paths[0]}: this is not a run folder, so give --out")
    if not in_place and out and Path(out).resolve() in [home.resolve() for home in homes]:
        raise UsageError(f"--out {out}: that is one of the runs to merge")
    merged = runs[0] if in_place else _combine(runs)
    if merged.shard:
        _mark_missing_shards(merged, runs)
    conclude(merged)
    folder, renderer = RunFolder(homes[0] if in_place else out, keep=in_place), Renderer()
    try:
        for run, home in zip(runs, homes, strict=True) if not in_place else ():
            _copy_files(run, home, folder)
        publish(merged, folder, renderer)
    finally:
        renderer.close()
        folder.close()
    return merged, folder.path


def _combine(runs: list[Run]) -> Run:
    def joined(values: list[str | None]) -> str:
        return ", ".join(dict.fromkeys(filter(None, values)))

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
        kept.graph = kept.graph or scenario.graph
    merged = Run(
        verdict="inconclusive",
        network=joined([run.network for run in runs]),
        command="explore" if any(run.command == "explore" for run in runs) else "run",
        complete=all(run.complete for run in runs),
        shard=joined([run.shard for run in runs]) or None,
        started=min(run.started for run in runs),
        duration_s=round(sum(run.duration_s or 0 for run in runs), 2),
        isolation=joined([run.isolation for run in runs]) or None,
        versions=runs[-1].versions,
        warnings=[warning for run in runs for warning in run.warnings],
        problems=list(dict.fromkeys(problem for run in runs for problem in run.problems)),
        scenarios=list(scenarios.values()),
        trials=list(trials.values()),
    )
    merged.sort_trials()
    merged.explorations = merge_explorations([e for run in runs for e in run.explorations], merged)
    return merged


def _mark_missing_shards(merged: Run, runs: list[Run]) -> None:
    """Shards belong together when they are of the same command, scenarios and count."""
    groups: dict[tuple[str, ...], set[str]] = {}
    for run in runs:
        for shard in run.shard.split(", ") if run.shard else ():
            index, _, count = shard.partition("/")
            if not (index.isdecimal() and count.isdecimal() and len(count) < 7):
                raise UsageError(f"'{shard}' in the results is not a shard")
            key = (count, run.command, *sorted(scenario.name for scenario in run.scenarios))
            groups.setdefault(key, set()).add(str(int(index)))
    missing = [
        f"{index}/{key[0]}"
        for key, present in groups.items()
        for index in range(1, int(key[0]) + 1)
        if str(index) not in present
    ]
    merged.problems = [problem for problem in merged.problems if not problem.startswith(_MISSING)]
    if missing:
        merged.problems.append(f"{_MISSING} {', '.join(missing[:20])}.")
    else:
        merged.shard = None


_MISSING = "The run is incomplete. Missing shard:"


def _copy_files(run: Run, home: Path, folder: RunFolder) -> None:
    histories = (name for trial in run.trials for name in (trial.history, trial.second_history))
    failures = (cause.file for each in run.explorations for cause in each.causes)
    for name in filter(None, (*histories, *failures)):
        source, target = (home / name).resolve(), (folder.path / name).resolve()
        inside = source.is_relative_to(home.resolve()) and target.is_relative_to(
            folder.path.resolve()
        )
        if inside and source.is_file():
            with folder.writing():
                target.parent.mkdir(exist_ok=True)
                shutil.copyfile(source, target)
