"""Keeps a scenario's secrets out of the results, which quote its faults and its expectations."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from graphchaos.formats.paths import leaves
from graphchaos.formats.results import Finding, Question, Run, Trial
from graphchaos.history.redact import Redactor
from graphchaos.history.secret_values import SecretValues
from graphchaos.runs.source_lines import SourceLines
from graphchaos.scenario import Scenario
from graphchaos.scenario.secrets import secrets_of
from graphchaos.trial.run_resources import TrialSpec
from graphchaos.trial.runner import Recording

Record = Callable[[TrialSpec], Awaitable[Recording]]


class Secrecy:
    def __init__(self, scenarios: Sequence[Scenario]) -> None:
        self._secrets = {each.name: set(secrets_of(each)) for each in scenarios}
        self._source_lines = SourceLines()

    def watching(self, record: Record) -> Record:
        """A value in a scenario may prove to be a secret only when the agent sends it as one."""

        async def watched(spec: TrialSpec) -> Recording:
            recording = await record(spec)
            known = self._secrets.setdefault(spec.scenario.name, set())
            if new := recording.hidden.learnt - known:
                stated = leaves(spec.scenario.model_dump(exclude_unset=True))
                text = "\n".join(map(str, stated.values()))
                known.update(text[start:end] for start, end in SecretValues(new).find(text))
            self._source_lines.note(recording.history, recording.hidden.learnt)
            return recording

        return watched

    def redactor(self, scenario: str) -> Redactor:
        return Redactor(self._secrets.get(scenario, ()))

    def clean_trial(self, trial: Trial) -> None:
        if not self._secrets.get(trial.scenario):
            return
        redactor = self.redactor(trial.scenario)
        cleaned = {"label": redactor.own_text(trial.label), "faults": redactor.data(trial.faults)}
        cleaned["when"] = redactor.own_text(trial.when)
        for name in ("reasons", "warnings", "extra", "dropped", "content"):
            if texts := getattr(trial, name):
                cleaned[name] = list(map(redactor.own_text, texts))
        for name, value in cleaned.items():
            if value != getattr(trial, name):  # Else it stays shared with other trials.
                setattr(trial, name, value)
        cleaned_questions = [_cleaned_question(each, redactor) for each in trial.questions]
        if cleaned_questions != trial.questions:
            trial.questions = cleaned_questions
        for finding in trial.findings:
            _clean_finding(finding, redactor)

    def clean_run(self, run: Run) -> None:
        for trial in run.trials:
            self.clean_trial(trial)
        for scenario in run.scenarios:
            scenario.description = self.redactor(scenario.name).text(scenario.description)
            if scenario.keys and self._secrets.get(scenario.name):
                scenario.keys = _cleaned_keys(scenario.keys, self.redactor(scenario.name))
        for exploration in run.explorations:
            redactor = self.redactor(exploration.scenario)
            exploration.untried = list(map(redactor.text, exploration.untried))
            for cause in exploration.causes:
                cause.summary = redactor.own_text(cause.summary)
        every = {secret for secrets in self._secrets.values() for secret in secrets}
        run.excerpts, redactor = self._source_lines.excerpts(run, every), Redactor(every)
        for texts in (run.problems, run.warnings):
            texts[:] = map(redactor.own_text, texts)


def _cleaned_question(question: Question, redactor: Redactor) -> Question:
    return question.model_copy(update={"subject": redactor.own_text(question.subject)})


def _clean_finding(finding: Finding, redactor: Redactor) -> None:
    for name in ("message", "expected", "fix", "title", "why", "guessed"):
        setattr(finding, name, redactor.own_text(getattr(finding, name)))
    for evidence in finding.evidence:
        evidence.text = redactor.own_text(evidence.text)


def _cleaned_keys(value: Any, redactor: Redactor) -> Any:
    """By value alone: a service that is named `secrets` makes no secret of its settings."""
    if isinstance(value, dict):
        return {redactor.own_text(str(k)): _cleaned_keys(v, redactor) for k, v in value.items()}
    if isinstance(value, list):
        return [_cleaned_keys(each, redactor) for each in value]
    return redactor.own_text(value) if isinstance(value, str) else redactor.data(value)
