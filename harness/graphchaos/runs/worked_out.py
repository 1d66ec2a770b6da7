"""Scenarios that nobody wrote, and what a run must say about them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from graphchaos.formats.results import Run
from graphchaos.runs.folder import SCENARIOS, RunFolder
from graphchaos.runs.publish import Renderer
from graphchaos.scenario import Scenario
from graphchaos.trial.run_resources import RunResources


@dataclass(frozen=True)
class WorkedOut:
    scenarios: dict[str, list[Scenario]]  # By the name of their graph.
    texts: Callable[[Path], dict[str, str]]  # By name, for files in that folder.
    tested: list[str]
    guesses: list[str]
    problems: Callable[[Path], list[str]]
    # Those that worked them out, whose templates hold the agent's libraries by now.
    renderer: Renderer
    resources: RunResources
    warnings: list[str]  # Where those resources put theirs.
    took_s: float = 0.0
    stopped_by: BaseException | None = None  # The run ends as soon as the drafts are saved.

    def save(self, run: Run, folder: RunFolder, scenarios: list[Scenario]) -> None:
        home = folder.path / SCENARIOS
        run.tested, run.guesses, run.problems = self.tested, self.guesses, self.problems(home)
        for name, text in self.texts(home).items():
            run.worked_out.append(folder.write(f"{SCENARIOS}/{name}.yaml", [text]))
        graphs = {each.name: graph for graph, group in self.scenarios.items() for each in group}
        for scenario, record in zip(scenarios, run.scenarios, strict=True):
            scenario._file = home / f"{scenario.name}.yaml"
            record.file, record.worked_out_for = str(scenario.file), graphs[scenario.name]
        if self.stopped_by:
            raise self.stopped_by
