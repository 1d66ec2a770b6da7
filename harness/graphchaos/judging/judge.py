"""From a case to its findings, and to the reasons why it proves nothing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field

from graphchaos.formats.results import Finding, Question, Verdict
from graphchaos.history import events
from graphchaos.judging.evidence import Evidence
from graphchaos.plugin.checks import NoEvidence, Unanswered, Unproven
from graphchaos.plugin.faults import Fault
from graphchaos.plugin.registry import mishap


@dataclass
class Judgement:
    findings: list[Finding] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    unfired: list[Fault] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)

    @property
    def verdict(self) -> Verdict:
        if any(not finding.known for finding in self.findings):
            return "fail"
        return "inconclusive" if self.reasons or self.unfired or self.questions else "pass"

    def add(self, finding: Finding) -> None:
        """One finding for each cause: ten hasty retries are one bug."""
        anonymous = finding.service is None and finding.node is None
        for known in self.findings:
            if known.cause == finding.cause and (
                not anonymous or known.expected == finding.expected
            ):
                return
        self.findings.append(finding)


def fired_counts(evidence: Evidence) -> Counter[int]:
    return Counter(event.fault for event in evidence.history.of(events.FaultFired))


def judge(evidence: Evidence) -> Judgement:
    """An explored trial need not give evidence for each check: the written one has to."""
    expect, doubts = evidence.scenario.expect, evidence.history.of(events.Doubt)
    fired, explored = fired_counts(evidence), evidence.explored
    own_checks = evidence.own_checks
    if own_checks:  # A branch that the baseline never took may ask what nobody has an answer to.
        doubts = [doubt for doubt in doubts if doubt.reason != "unanswered_interrupt"]
    judgement = Judgement(
        reasons=[doubt.message for doubt in doubts],
        unfired=[fault for index, fault in enumerate(evidence.faults) if not fired[index]],
    )
    only_a_baseline = bool(evidence.scenario.faults) and not evidence.faults
    only_cut_short = all(doubt.reason == "too_many_events" for doubt in doubts)
    for check in expect.enabled():
        name = check.name
        if only_a_baseline and not check.on_baseline:
            continue
        if own_checks and name not in own_checks and (explored or name not in expect.stated):
            continue
        if doubts and not check.beyond_doubt and not (only_cut_short and check.counts):
            continue
        # `expect` describes a run with all of its faults. Only what always holds is judged here.
        if judgement.unfired and not check.default:
            continue
        if explored and evidence.abandoned and not (check.default or check.invariant):
            continue
        try:
            for finding in check.judge(evidence, expect.setting(name)):
                finding.check = name
                finding.known = name in evidence.scenario.known_in(evidence.mode)
                if not (explored and finding.cause in _causes_with_no_fault(evidence)):
                    judgement.add(finding)
        except NoEvidence as why:
            requested = name in expect.stated and not only_a_baseline and not explored
            if (requested or check.needs_evidence) and not doubts and not judgement.unfired:
                judgement.reasons.append(f"{name} had no evidence: {why}")
        except Unanswered as asked:
            subjects = {question.subject for question in judgement.questions}
            new = {q.subject: q for q in reversed(asked.questions) if q.subject not in subjects}
            judgement.questions += reversed(new.values())
        except Unproven as why:
            judgement.reasons.append(str(why))
        except Exception as error:
            judgement.reasons.append(f"{name} crashed: {type(error).__name__}: {error}")
    # A state that differs after another failure is that failure again, unless it was asked about.
    echoes = {c.name for c in expect.enabled() if c.follows and c.name not in expect.stated}
    judgement.findings = [
        f for f in judgement.findings if f.check not in echoes
    ] or judgement.findings
    return judgement


def _causes_with_no_fault(evidence: Evidence) -> set[Hashable]:
    """The baseline has failed for these, so a search sets them aside."""
    baseline = evidence.baseline
    if baseline.causes is None:
        plain = Evidence(baseline.first, baseline, evidence.scenario, evidence.mode, ())
        baseline.causes = {each.cause for each in judge(plain).findings if not each.known}
    return baseline.causes


def why_unfired(evidence: Evidence, fault: Fault) -> str:
    """The reason, with what would help to mend the scenario."""
    try:
        hint = fault.why_unfired(evidence.history)
    except Exception as error:
        hint = f"it raised {mishap(error)}"
    return f"the fault `{fault.label()}` never fired: {hint}".strip(": ")
