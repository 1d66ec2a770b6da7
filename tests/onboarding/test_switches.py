"""A variable that keeps the agent from its side effects is given its other value."""

import textwrap

import pytest

from graphchaos.onboarding.targets import find_targets
from graphchaos.onboarding.world.search import work_out

AGENT = """
import enum, os, httpx
from typing import Literal
from pydantic_settings import BaseSettings
from langgraph.graph import START, MessagesState, StateGraph
{top}
def work(state):
    if os.getenv("LOUD", "no") == "yes":
        print(os.environ["LOUD_TOKEN"])
    if not ({is_off}):
        httpx.post("https://shop.localhost/refunds")
graph = StateGraph(MessagesState).add_node(work).add_edge(START, "work").compile()
"""
DRY = "os.getenv('DRY_RUN', 'true').lower() == 'true'"


@pytest.fixture
def world(lab):
    def work(is_off, field="", *, confine=True):
        top = field and f"Mode = enum.Enum('Mode', dict(a='mock', b='live'))\n{_settings(field)}"
        lab.write("agent.py", AGENT.format(top=top, is_off=is_off))
        [target] = find_targets([str(lab.root)])
        return lab.runner.run(work_out(lab.shared, target, seed=0, confine=confine))

    return work


def _settings(field):
    return textwrap.dedent(f"""
        class Settings(BaseSettings):
            {field}
    """)


@pytest.mark.parametrize(
    ("is_off", "field", "switch"),
    [
        (DRY, "", "DRY_RUN=false"),
        ("os.environ.get('DRY_RUN', '1') in {'1', 'true'}", "", "DRY_RUN=0"),
        ("os.getenv('MODE', 'test') != 'live'", "", "MODE=live"),
        ("Settings().mode == 'mock'", "mode: str = 'mock'", "MODE=other"),
        ("Settings().mode == 'mock'", "mode: Literal['mock', 'real'] = 'mock'", "MODE=real"),
        ("Settings().mode is Mode.a", "mode: Mode = Mode.a", "MODE=live"),
        ("not Settings().send", "send: bool = False", "SEND=true"),
    ],
)
def test_only_the_switch_that_leads_to_an_effect_is_kept(world, is_off, field, switch):
    found = world(is_off, field)
    [keys] = found.scenarios
    assert (found.switches, found.gaps, list(keys["services"])) == ([switch], [], ["shop"])
    assert keys["env"] == dict([switch.split("=")])


@pytest.mark.parametrize(
    ("stated", "confine"),
    [
        ("", False),
        ("confine: false", True),
        ("allow: ['localhost:9']", True),
        ("services: {crm: {kind: http, upstream: 'http://localhost:9'}}", True),
        ("env: {DRY_RUN: 'true'}", True),
    ],
)
def test_it_stays_off_if_the_user_says_so_or_anything_real_is_in_reach(lab, world, stated, confine):
    lab.write("chaos.yaml", stated)
    found = world(DRY, confine=confine)
    assert found.switches == []
    assert "no run got to httpx.post()" in found.gaps[0]
