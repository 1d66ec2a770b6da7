"""A run keeps its trials small, by sharing what they have in common."""

import pytest

from graphchaos import build_scenario
from graphchaos.formats.results import Finding, Trial
from graphchaos.runs.compact import ValuePool, compact, share_settings, whole
from support import AGENTS


def trial(id, **more):
    found = [Finding(check="completes", message="it raised")]
    return Trial(id=id, scenario="s", durability="sync", verdict="fail", findings=found, **more)


def test_a_compact_trial_says_the_same_and_cannot_change_another():
    pool = ValuePool()
    faults = [{"type": "kill", "drain": True, "nth": 1, "grace": 1.0}]
    given = [trial(id, faults=faults, effects={"payments": 1}) for id in "ab"]
    one, other = (compact(each, pool) for each in given)
    assert repr(one.model_dump()) == repr(given[0].model_dump())
    assert one.effects is other.effects and one.findings is other.findings
    with pytest.raises(TypeError, match="shared"):
        one.reasons.append("why")
    one.reasons = ["why"]
    own = whole(other)
    own.effects["payments"], own.findings[0].message = 2, "mine"
    assert (other.reasons, whole(other)) == ([], given[1])


def test_scenarios_share_only_settings_that_are_written_alike():
    kill = {"type": "kill", "at": "node:pack:end"}
    listed = [kill, kill], [kill, kill], [kill, kill | {"nth": 1}]
    first, second, third = scenarios = [
        build_scenario({"graph": "shop.py:linear", "faults": faults}, AGENTS) for faults in listed
    ]
    share_settings(scenarios)
    assert first.faults is second.faults is not third.faults
    assert first.faults[0] is not first.faults[1]
