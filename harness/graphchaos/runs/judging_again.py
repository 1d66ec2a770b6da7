"""Judges a saved run again, under new answers. No agent is started."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from graphchaos.common.errors import UsageError
from graphchaos.formats.results import Answer, Run, ScenarioRecord, Trial
from graphchaos.history.log import History
from graphchaos.judging import trials
from graphchaos.judging.alternative import Alternative
from graphchaos.judging.baseline import Baseline
from graphchaos.judging.evidence import Evidence
from graphchaos.judging.history_view import HistoryView
from graphchaos.judging.judge import judge
from graphchaos.plugin.registry import registry
from graphchaos.runs.causes import cell_state, merge_explorations
from graphchaos.runs.folder import file_in
from graphchaos.runs.verdict import conclude
from graphchaos.scenario import Scenario
from graphchaos.scenario.load import read_project_file

# Only these bear on a verdict. The rest may hold large or secret values.
_JUDGED_KEYS = {
    *("name", "graph", "entry", "command", "root", "plugins", "input", "inputs", "services"),
    "faults",
    *("allow", "confine", "assume", "observe", "expect", "known_failures", "timeout", "stream"),
}
_INFERRED = (
    *("verdict", "findings", "reasons", "questions", "effects", "duplicates", "lost", "extra"),
    *("dropped", "outcome"),
)
_RUN_AGAIN = "under the new answers its verdict needs a run that was not made, so run it again"


def judged_keys(scenario: Scenario) -> dict[str, Any] | None:
    """None if the scenario holds a Python object that JSON cannot."""
    with suppress(ValueError):
        return {key: value for key, value in scenario.as_written().items() if key in _JUDGED_KEYS}
    return None


def root_of(record: ScenarioRecord) -> Path:
    """A run from another machine is taken to be of the project in the current folder."""
    root = Path((record.keys or {}).get("root") or ".")
    return root if root.is_dir() else Path()


def apply_new_answers(run: Run, folder: Path) -> None:
    """Those that `chaos.yaml` has gained or changed since the run was judged."""
    answers = functools.cache(lambda root: read_project_file(root)[1].assume)
    for record in (each for each in run.scenarios if each.keys):
        old = (record.keys or {}).get("assume") or {}
        if (assume := old | answers(root_of(record))) != old:
            judge_again(run, record, folder, assume)


def judge_again(
    run: Run, record: ScenarioRecord, folder: Path, assume: Mapping[str, Answer]
) -> None:
    try:
        before, now = _Judge(record, folder, None), _Judge(record, folder, assume)
    except (ValidationError, UsageError) as problem:
        cause = str(problem).partition("\n")[0]
        return run.warnings.append(f"{record.name} cannot be judged again: {cause}")
    own = {t.id: t for t in run.trials if t.scenario == record.name and t.verdict != "skipped"}
    for id, saved in list(own.items()):
        new = None if saved.same_as else now.judged(saved)
        # Secrets are not saved, and a verdict that rested on one cannot be reached again.
        if new and (_gist(new) == _gist(saved) or _gist(before.judged(saved)) == _gist(saved)):
            own[id] = new
    for id, trial in own.items():
        if ran := own.get(trial.same_as or ""):
            own[id] = trial.model_copy(update={name: getattr(ran, name) for name in _INFERRED})
    run.trials = [own.get(t.id, t) if t.scenario == record.name else t for t in run.trials]
    record.keys = (record.keys or {}) | {"assume": dict(assume)}
    rows = (
        row for each in run.explorations if each.scenario == record.name for row in each.crash_map
    )
    for cell in (cell for row in rows for cell in row.cells.values() if cell.trial in own):
        cell.state = cell_state(own[str(cell.trial)], now.scenario.registry.checks)
    run.explorations = merge_explorations(run.explorations, run)
    return conclude(run)


def _gist(trial: Trial | None) -> Hashable:
    if trial is None:
        return None
    causes = [finding.cause for finding in trial.findings if finding.check != "known_failures"]
    return tuple(causes), tuple(question.subject for question in trial.questions)


class _Judge:
    def __init__(
        self, record: ScenarioRecord, folder: Path, assume: Mapping[str, Answer] | None
    ) -> None:
        keys = (record.keys or {}) | ({} if assume is None else {"assume": assume})
        custom = (keys.get("expect") or {}).get("custom") or []
        code = [*(keys.get("plugins") or ()), *(each.rpartition(":")[0] for each in custom)]
        # A run from elsewhere may name any file at all.
        if foreign := [f for f in code if not Path(f).resolve().is_relative_to(Path.cwd())]:
            raise UsageError(f"it would run {foreign[0]}, which is outside the current folder")
        self._plugins = registry(tuple(keys.get("plugins") or ()))
        self.scenario = Scenario.model_validate(keys, context=self._plugins)
        self._folder = folder
        self._baseline = functools.lru_cache(maxsize=16)(self._read_baseline)

    def _read(self, name: str) -> HistoryView:
        if (file := file_in(self._folder, name)) is None:
            raise UsageError(f"{self._folder / name} is missing")
        return HistoryView(History.read(file), None, self.scenario.assume)

    def _read_baseline(self, *names: str) -> Baseline:
        views = {name: self._read(name) for name in names}
        return Baseline(*(views[name] for name in names))

    def judged(self, saved: Trial) -> Trial | None:
        """None for one that was not run."""
        if (case := saved.case) is None or saved.history is None:
            return None
        scenario = self.scenario.model_copy(
            update={"on_error": case.on_error} if case.on_error else {}
        )
        scenario = scenario.thorough() if case.thorough else scenario
        baseline, trial = self._baseline(*case.baseline), saved.model_copy()
        if saved.baseline:
            trials.fill(trial, *trials.judge_baseline(baseline, scenario, saved.durability))
            return trial
        written = ({k: v for k, v in each.items() if k != "fired"} for each in saved.faults)
        faults = [self._plugins.faults[each["type"]].model_validate(each) for each in written]
        other = Alternative(self._baseline(*case.alternative)) if case.alternative else None
        view, mode = self._read(saved.history), saved.durability
        evidence = Evidence(
            view, baseline, scenario, mode, faults, alternative=other, explored=saved.explored
        )
        lacks_a_run = bool(trials.control_faults(evidence)) and not case.control
        if case.control and trials.control_faults(evidence):
            evidence = evidence.knowing(
                control=trials.control_from(self._read(case.control), evidence)
            )
        judgement = judge(evidence)
        judgement.reasons += [_RUN_AGAIN] if lacks_a_run else []
        trials.fill(trial, evidence, judgement)
        return trial
