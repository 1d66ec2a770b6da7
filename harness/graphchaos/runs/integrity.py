"""Holds the parts of saved results to each other, so that damage cannot turn into a pass."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from graphchaos.formats.results import Run, Verdict
from graphchaos.history import words

# Their defaults are all good news, so a file of ours must not be read without them.
_ALWAYS_WRITTEN = ("complete", "shard", "problems", "scenarios", "explorations", "comparison")
_SHARDS = re.compile(r"[0-9]{1,6}/[0-9]{1,6}(, [0-9]{1,6}/[0-9]{1,6})*")


def worst(*verdicts: Verdict) -> Verdict:
    return max(verdicts, key=("pass", "skipped", "inconclusive", "fail").index)


def reconcile(run: Run, saved: Mapping[str, object]) -> str | None:
    """Lowers each verdict to what its evidence allows. Returns why the run cannot be used."""
    if "graphchaos" in run.versions and (lost := [k for k in _ALWAYS_WRITTEN if k not in saved]):
        return f"'{lost[0]}' is missing"
    if run.shard is not None and not _SHARDS.fullmatch(run.shard):
        return f"'{run.shard}' is not a shard"
    for trial in run.trials:
        if any(not finding.known for finding in trial.findings):
            trial.verdict = "fail"
        elif trial.verdict == "pass" and trial.reasons:
            trial.verdict = "inconclusive"
    run.problems += [problem for problem in _lost_trials(run) if problem not in run.problems]
    verdicts = {trial.verdict for trial in run.trials}
    if "fail" in verdicts:
        run.verdict = "fail"
    elif "inconclusive" in verdicts or run.problems or not run.complete:
        run.verdict = worst(run.verdict, "inconclusive")
    elif not run.trials and not run.shard:
        run.verdict = "inconclusive"
    elif run.verdict == "fail" or (run.verdict != "pass" and "skipped" not in verdicts):
        return f"its verdict is {run.verdict}, but none of its trials says why"
    if comparison := run.comparison:
        kinds = {change.kind for change in comparison.changes}
        if "worse" in kinds:
            comparison.verdict = "fail"
        elif "inconclusive" in kinds or run.problems or not run.complete:
            comparison.verdict = worst(comparison.verdict, "inconclusive")
    if saved.get("exit_code") and not run.exit_code:
        return "it did not pass, but nothing in it says why"
    return None


def _lost_trials(run: Run) -> Iterator[str]:
    if not run.complete:
        return
    for exploration in run.explorations:
        held = sum(t.explored for t in run.trials if t.scenario == exploration.scenario)
        if (lost := exploration.planned - len(exploration.untried) - held) > 0:
            yield f"The results lack {words.plural(lost, 'trial')} of {exploration.scenario}."
    present = {(trial.scenario, trial.durability) for trial in run.trials}
    for scenario in run.scenarios if not run.shard else ():
        if modes := [mode for mode in scenario.modes if (scenario.name, mode) not in present]:
            yield f"The results lack {scenario.name} under {', '.join(modes)}."
