"""A random choice that the baseline's runs made alike proves nothing."""

import pytest

from support import checks, one_node

BODY = """
    is_redone = os.path.exists(os.environ["MARK"])
    open(os.environ["MARK"], "w").close()
    return {{"out": {{"mood": {draw}, "is_redone": is_redone}}}}
"""
KILL = "env: {MARK: '${tmp}/mark'}\nfaults: {type: kill, at: 'node:work:end'}\n"


@pytest.mark.parametrize(
    ("draw", "paths", "verdict"),
    [
        ("'calm'", "true", "fail"),
        ("choice(['calm', 'calm'])", "true", "inconclusive"),
        ("choice(['calm', 'calm'])", "out.is_redone", "fail"),
    ],
)
def test_a_state_that_may_differ_by_chance_is_inconclusive(lab, draw, paths, verdict):
    graph = one_node(lab, BODY.format(draw=draw), top="from random import choice")
    judged = lab.one(f"{graph}{KILL}expect: {{same_state: {paths}}}")
    assert (judged.trial.verdict, checks(judged)) == (verdict, ["same_state"] * (verdict == "fail"))
    assert any("makes a random choice" in why for why in judged.trial.reasons) != (
        verdict == "fail"
    )
