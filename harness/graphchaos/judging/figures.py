"""The measured part of a trial's record."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from typing import Any

from graphchaos.history import events
from graphchaos.judging import remarks
from graphchaos.judging.duplicates import duplicates
from graphchaos.judging.evidence import Evidence
from graphchaos.judging.questions import about_duplicate, about_shortfall
from graphchaos.judging.recovery import recovery
from graphchaos.judging.tokens import token_use
from graphchaos.judging.trips import trip_counts
from graphchaos.judging.when import when
from graphchaos.scenario import Scenario


def with_effects(scenario: Scenario) -> list[str]:
    found = []
    for name, service in scenario.services.items():
        with suppress(Exception):  # Its trials say that it is broken.
            found += [name] if service.fake(0).has_effects else []
    return found


def _checks_on(scenario: Scenario) -> list[str]:
    return [check.name for check in scenario.thorough().expect.enabled()]


def figures(evidence: Evidence) -> dict[str, Any]:
    history, recovered = evidence.history, recovery(evidence)
    no_effects = dict.fromkeys(with_effects(evidence.scenario), 0)
    sure = (each for each in duplicates(evidence) if not about_duplicate(evidence, each))
    doubled = Counter(each.again.effect.service for each in sure)
    gone = (s for s in evidence.shortfalls if not (s.instead or about_shortfall(evidence, s)))
    lost = Counter(each.missing.usual.effect.service for each in gone)
    requests = Counter(request.service for request in evidence.requests.values())
    writes, is_graph = history.of(events.Write), evidence.scenario.command is None
    return {
        "when": when(evidence),
        "checks": None if evidence.faults else _checks_on(evidence.scenario),
        "effects": no_effects | evidence.effect_counts,
        "duplicates": no_effects | doubled,
        "lost": no_effects | lost,
        "extra": remarks.extra_effects(evidence),
        "dropped": recovered.dropped,
        "warnings": [*remarks.broad_keys(evidence), *remarks.started_over(evidence)],
        "content": remarks.content(evidence),
        "requests": dict.fromkeys(evidence.scenario.services, 0) | requests,
        "node_runs": dict(Counter(start.node for start in history.of(events.NodeStarted))),
        "tool_runs": dict(Counter(start.tool for start in history.of(events.ToolStarted))),
        "breaker_trips": trip_counts(evidence),
        "kills": len({signal.process for signal in history.of(events.Signal)}),
        "restarts_from_scratch": sum(s.how == "scratch" for s in history.of(events.TurnStarted)),
        "outcome": recovered.outcome,
        "recovery_s": None if recovered.seconds is None else round(recovered.seconds, 4),
        "duration_s": round(history.events[-1].t, 4),
        "checkpoint_writes": len(writes) if is_graph else None,
        "checkpoint_s": round(sum(write.duration_s for write in writes), 5) if is_graph else None,
        "redone": len(evidence.reruns) if is_graph else None,
        "redone_s": round(sum(rerun.seconds for rerun in evidence.reruns), 5) if is_graph else None,
        "tokens": token_use(evidence),
    }
