"""A name that has moved in LangGraph is loud."""

import re

import pytest

from graphchaos.worker.graph import patch_targets
from support import one_node

TARGETS = (*patch_targets.CORE, *patch_targets.TOOL_NODE)


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.name)
def test_each_target_is_named_when_it_moves(monkeypatch, target):
    patch_targets.require(TARGETS)
    owner, [name] = patch_targets.locate(target)
    monkeypatch.delattr(owner, name)
    with pytest.raises(patch_targets.MovedTargetError, match=re.escape(target.name)):
        patch_targets.require(TARGETS)


def moving(project, line):
    """The variables under which every Python loses a name as it starts."""
    return {"PYTHONPATH": str(project.write("site/sitecustomize.py", line).parent)}


def test_doctor_names_one_that_is_patched_only_when_it_is_imported(project):
    env = moving(project, "from langgraph.prebuilt import ToolNode\ndel ToolNode._run_one")
    ran = project.chaos("doctor", env=env)
    assert ran.code != 0 and "ToolNode._run_one" in ran.output


def test_a_run_names_it_and_does_not_pass(project):
    env = moving(project, "import langgraph.channels\ndel langgraph.channels.DeltaChannel")
    scenario = project.write("s.yaml", one_node(project, "return {}") + "durability: sync")
    ran = project.chaos("run", scenario, env=env)
    assert (ran.code, "DeltaChannel" in ran.output) == (3, True), ran.output
