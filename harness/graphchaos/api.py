"""The Python API: the commands as functions, and their result."""

from __future__ import annotations

import functools
import io
import os
from collections.abc import Coroutine, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from graphchaos.common.errors import UsageError
from graphchaos.formats.results import Change, Exploration, Finding, Run, Trial, Verdict
from graphchaos.history.log import History
from graphchaos.runs.background import Background
from graphchaos.runs.compact import whole
from graphchaos.runs.compare import compare_runs
from graphchaos.runs.folder import file_in, read_run, results_file
from graphchaos.runs.options import Options
from graphchaos.scenario import Scenario, find_scenarios, load_scenario

if TYPE_CHECKING:
    import pandas as pd

StrPath = str | os.PathLike[str]
Source = Scenario | StrPath
_MESSAGE_WIDTH = 100


class RunOptions(TypedDict, total=False):
    """The flags of `chaos run`."""

    out: StrPath | None
    durability: str | Sequence[str]
    jobs: int | None
    seed: int | None
    clock: str | None
    isolation: str | None
    network: str
    shard: str | None
    baseline: StrPath | None
    max_slowdown: float | None
    cluster: str | None
    unconfined: bool
    python: StrPath | None


class ExploreOptions(RunOptions, total=False):
    """The flags of `chaos explore`."""

    only: str | Sequence[str]
    all: bool
    deploy_from: str | None  # --from
    depth: int
    budget: str | float | None
    drain: bool
    exhaustive: bool


class Result:
    """A finished run, as it is saved in `folder`."""

    def __init__(self, run: Run, folder: Path) -> None:
        self._run = run
        self.folder = folder.absolute()

    def __repr__(self) -> str:
        return f"<Result {self.verdict}, {len(self._run.trials)} trials, in {self.folder}>"

    def __bool__(self) -> bool:
        """So that `assert result` cannot pass on a run that did not."""
        return self.verdict == "pass"

    @property
    def verdict(self) -> Verdict:
        """Against a baseline, only what got worse counts."""
        return (self._run.comparison or self._run).verdict

    @property
    def exit_code(self) -> int:
        return self._run.exit_code

    @functools.cached_property
    def trials(self) -> list[Trial]:
        self._run.trials = list(map(whole, self._run.trials))
        return self._run.trials

    @property
    def findings(self) -> list[Finding]:
        """Those of every trial, apart from known failures."""
        return [finding for trial in self.trials for finding in trial.findings if not finding.known]

    @property
    def explorations(self) -> list[Exploration]:
        return self._run.explorations

    @property
    def changes(self) -> list[Change]:
        """The differences from the baseline run, if there was one."""
        return self._run.comparison.changes if self._run.comparison else []

    def assert_passed(self) -> None:
        """Raises `AssertionError`, with what the command would print, unless the run passed."""
        __tracebackhide__ = True
        if self.verdict != "pass":
            raise AssertionError(f"the verdict is {self.verdict}\n{self}")

    def __str__(self) -> str:
        from rich.console import Console

        from graphchaos.terminal.summary import print_run

        text = io.StringIO()
        plain = Console(
            file=text,
            width=_MESSAGE_WIDTH,
            color_system=None,
            force_jupyter=False,
            markup=False,
            emoji=False,
        )
        print_run(plain, self._run, self.folder)
        return "\n".join(line.rstrip() for line in text.getvalue().strip().splitlines())

    def history(self, trial: Trial | str) -> History:
        """The events of a trial, given it or its id."""
        return History.read(self._history_file(trial))

    def trials_frame(self) -> pd.DataFrame:
        from graphchaos_reports.tables import trials_frame

        return trials_frame({"trials": [each.model_dump(mode="json") for each in self.trials]})

    def events_frame(self, trial: Trial | str) -> pd.DataFrame:
        from graphchaos_reports.tables import events_frame

        try:
            return events_frame(self._history_file(trial))
        except ValueError as error:
            raise UsageError(str(error)) from None

    def _history_file(self, trial: Trial | str) -> Path:
        wanted = trial if isinstance(trial, str) else trial.id
        found = next((each for each in self.trials if each.id == wanted), None)
        if found is None:
            raise UsageError(f"{self.folder}: there is no trial '{wanted}'")
        if file := file_in(self.folder, found.history):
            return file
        raise UsageError(f"{self.folder}: trial {wanted} has no history here")


def run(scenarios: Source | Iterable[Source], **options: Unpack[RunOptions]) -> Result:
    """`chaos run`. Takes scenarios, their files, or folders of them."""
    return _start_run(scenarios, options).wait()


async def arun(scenarios: Source | Iterable[Source], **options: Unpack[RunOptions]) -> Result:
    """`run`, leaving the event loop free."""
    return await _start_run(scenarios, options).wait_async()


def explore(scenario: Source, **options: Unpack[ExploreOptions]) -> Result:
    """`chaos explore`."""
    return _start_search(scenario, options).wait()


async def aexplore(scenario: Source, **options: Unpack[ExploreOptions]) -> Result:
    """`explore`, leaving the event loop free."""
    return await _start_search(scenario, options).wait_async()


def load_run(path: StrPath) -> Result:
    """Reads a run folder, its results.json, or a baseline file."""
    return Result(read_run(path), results_file(path).parent)


def compare(
    old: Result | StrPath, new: Result | StrPath, *, max_slowdown: float | None = None
) -> Result:
    """`chaos compare`: the new run, with the verdict of the gate. Nothing is written."""
    before, after = (each if isinstance(each, Result) else load_run(each) for each in (old, new))
    against = str(old.folder if isinstance(old, Result) else old)
    comparison = compare_runs(before._run, after._run, against, max_slowdown)
    return Result(after._run.model_copy(update={"comparison": comparison}), after.folder)


def _start_run(given: Source | Iterable[Source], options: RunOptions) -> Background[Result]:
    from graphchaos.runs.session import run_scenarios

    sources = [given] if isinstance(given, Scenario | str | os.PathLike) else list(given)
    if isinstance(given, dict) or any(isinstance(each, dict) for each in sources):
        raise UsageError("a dict is not a scenario yet: pass it through build_scenario")
    if not sources:
        raise UsageError("there is no scenario to run")
    scenarios = [each for each in sources if isinstance(each, Scenario)]
    scenarios += find_scenarios(each for each in sources if not isinstance(each, Scenario))
    return Background(_result_of(run_scenarios(scenarios, Options(**options))))


def _start_search(given: Source, options: ExploreOptions) -> Background[Result]:
    from graphchaos.search.explorer import explore_scenarios
    from graphchaos.search.settings import Search

    flags: dict[str, Any] = dict(options)
    search = Search(**{key: flags.pop(key) for key in Search.__dataclass_fields__ if key in flags})
    scenario = given if isinstance(given, Scenario) else load_scenario(given)
    return Background(_result_of(explore_scenarios([scenario], search, Options(**flags))))


async def _result_of(session: Coroutine[Any, Any, tuple[Run, Path]]) -> Result:
    from graphchaos.runs.session import Stopped

    try:
        return Result(*await session)
    except Stopped as stopped:
        cause = stopped.cause
        if stopped.run.trials:
            cause.add_note(f"The trials that had finished are in {stopped.folder}")
    raise cause
