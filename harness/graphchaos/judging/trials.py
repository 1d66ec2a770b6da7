"""Judges a trial from saved runs alone, and says which further runs would make that surer."""

from __future__ import annotations

from graphchaos.formats.results import Trial
from graphchaos.history import events
from graphchaos.judging.baseline import Baseline
from graphchaos.judging.evidence import Evidence
from graphchaos.judging.excuses import Control
from graphchaos.judging.figures import figures
from graphchaos.judging.history_view import HistoryView
from graphchaos.judging.judge import Judgement, fired_counts, judge, why_unfired
from graphchaos.plugin.faults import Fault
from graphchaos.scenario import Scenario


def judge_baseline(baseline: Baseline, scenario: Scenario, mode: str) -> tuple[Evidence, Judgement]:
    """A baseline that fails one time in two has failed, so this gives the worse of its runs."""
    evidence = Evidence(baseline.first, baseline, scenario, mode, ())
    judgement = judge(evidence)
    if judgement.verdict != "fail" and baseline.second is not baseline.first:
        other = Evidence(baseline.second, baseline, scenario, mode, ())
        if (again := judge(other)).verdict not in ("pass", judgement.verdict):
            evidence, judgement = other, again
    if baseline.usable and baseline.unsteady:
        judgement.reasons.append(why_unsteady(baseline))
    return evidence, judgement


def why_unsteady(baseline: Baseline) -> str:
    return (
        f"two runs with no faults had different effects on {', '.join(baseline.unsteady)}, so "
        "there is nothing steady to compare with. If that is meant, `assume` them `harmless`"
    )


def needs_another_date(evidence: Evidence, judgement: Judgement) -> bool:
    """A difference from the baseline may be only text that is made from the clock."""
    checks = evidence.scenario.registry.checks
    differs = any(checks[finding.check].compares for finding in judgement.findings)
    return (differs or evidence.ledger.has_strangers) and evidence.scenario.command is None


def control_faults(evidence: Evidence) -> list[Fault]:
    """The faults to run alone, to see whether the failures that were reported excuse a loss."""
    reported = evidence.reported_faults
    return reported if len(reported) < len(evidence.faults) else []


def control_from(run: HistoryView, evidence: Evidence) -> Control | None:
    """None if those faults do not strike by themselves."""
    faults = control_faults(evidence)
    alone = Evidence(run, evidence.baseline, evidence.scenario, evidence.mode, faults)
    is_whole = alone.completed and len(fired_counts(alone)) == len(faults)
    if not (is_whole and alone.error_log.reported):
        return None
    return Control(frozenset(each.missing.usual.request.id for each in alone.shortfalls))


def steady_keys(baseline: Baseline) -> set[str]:
    """The idempotency keys that both runs sent."""
    return keys_sent(baseline.first) & keys_sent(baseline.second)


def keys_sent(run: HistoryView) -> set[str]:
    own = (r.offered_key or (None if r.key_implied else r.key) for r in run.requests.values())
    return set(filter(None, own))


def could_not_combine(evidence: Evidence, judgement: Judgement) -> bool:
    """The search's own fault found no place beside the others, which says nothing of the agent."""
    doubts = evidence.history.of(events.Doubt)
    is_only_that = all(doubt.reason in ("writes_landed", "no_second_user") for doubt in doubts)
    is_beside_others = evidence.scenario.faults or evidence.is_reordered or evidence.own_checks
    return (
        evidence.explored
        and bool(is_beside_others)
        and judgement.verdict == "inconclusive"
        and is_only_that
        and len(judgement.reasons) == len(doubts)
        and not judgement.questions
    )


def fill(trial: Trial, evidence: Evidence, judgement: Judgement) -> None:
    for name, value in figures(evidence).items():
        setattr(trial, name, value)
    fired = fired_counts(evidence)
    trial.faults = [fault | {"fired": fired[index]} for index, fault in enumerate(trial.faults)]
    trial.verdict, trial.findings = judgement.verdict, judgement.findings
    trial.questions = judgement.questions
    # A failure stands without the search's further fault, which the user did not ask for.
    is_settled = evidence.explored and judgement.verdict == "fail"
    unfired = [why_unfired(evidence, fault) for fault in judgement.unfired if not is_settled]
    trial.reasons = [*judgement.reasons, *unfired, *(each.text for each in judgement.questions)]
    if could_not_combine(evidence, judgement):
        trial.verdict, trial.reasons = (
            "skipped",
            ["the search's fault had no place in this run"],
        )
