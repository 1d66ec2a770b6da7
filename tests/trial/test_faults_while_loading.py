"""Faults that meet a request made while the agent loads, and what is learnt of a loaded graph."""

import pytest

from graphchaos.common.errors import UsageError
from graphchaos.history.events import Request, Response, ToolStarted
from graphchaos.scenario import load_scenario
from graphchaos.trial.run_resources import TrialSpec
from graphchaos.trial.runner import run_trial
from support import checks, one_node

AT_IMPORT = """
import urllib.request
urllib.request.urlopen(os.environ["NEWS_URL"] + "/v2/everything?q=x").read()
"""
TOOLS = """
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode

@tool
def look() -> str:
    "Looks."
    return "seen"

@tool
def pay() -> str:
    "Pays."

def ask(state):
    return {"messages": AIMessage("", tool_calls=[{"name": "look", "args": {}, "id": "1"}])}

desk = StateGraph(MessagesState).add_sequence([ask, ("tools", ToolNode([look, pay]).with_retry())])
desk = desk.add_edge(START, "ask").compile(checkpointer=False)
graph = StateGraph(MessagesState).add_node("desk", desk).add_node("idle", lambda state: {})
graph.add_edge(START, "desk")
"""


def loading(lab, fault, more=""):
    agent = one_node(lab, "return {}", top=AT_IMPORT)
    return lab.one(f"{agent}services: news\nfaults: [{fault}]\n{more}")


@pytest.mark.parametrize("fault", ["type: status, code: 503", "type: reset"])
def test_a_start_that_a_fault_spoils_is_the_trials_result(lab, fault):
    judged = loading(lab, f"{{{fault}, service: news, times: 1}}")
    assert checks(judged) == ["completes"]
    assert judged.trial.findings[0].message.startswith("the agent did not start: ")
    resumed = loading(lab, f"{{{fault}, service: news, times: 1}}", "on_error: resume").trial
    assert (resumed.verdict, resumed.node_runs["work"]) == ("pass", 1)


@pytest.mark.parametrize("how", ["writes: landed", "writes: lost", "signal: TERM"])
def test_a_kill_while_it_loads_is_followed_by_a_restart(lab, how):
    trial = loading(lab, f'{{type: kill, at: "news:applied", {how}}}').trial
    assert (trial.verdict, trial.kills, trial.requests) == ("pass", 1, {"news": 2})


def test_a_second_worker_before_any_turn_proves_nothing(lab):
    trial = loading(lab, '{type: second_worker, at: "news:applied"}').trial
    assert trial.verdict == "inconclusive" and "not in a turn" in trial.reasons[0]


def test_an_agent_that_never_loads_is_still_refused(lab):
    with pytest.raises(UsageError, match="did not start"):
        lab.one(one_node(lab, "return {}", top="raise ValueError"))


@pytest.mark.parametrize("invoke", ["sync", "async"])
def test_nodes_and_tools_are_listed_and_each_run_of_a_tool_is_recorded(lab, invoke):
    lab.write("desk.py", TOOLS)
    file = lab.write(
        "desk.yaml", f"graph: desk.py:graph\ninput: {{messages: hi}}\ninvoke: {invoke}"
    )
    recording = lab.runner.run(run_trial(lab.shared, TrialSpec(load_scenario(file), "exit")))
    assert recording.graph.all_nodes == ["desk", "desk/ask", "desk/tools", "idle"]
    assert recording.graph.tools == ["look", "pay"]
    runs = [(run.tool, run.node) for run in recording.history.of(ToolStarted)]
    assert runs == [("look", "desk/tools")]


SHOP = """
import os, time, urllib.error, urllib.request
from typing import TypedDict
from langgraph.graph import START, StateGraph

def ask(state=None):
    try:
        urllib.request.urlopen(os.environ["NEWS_URL"] + "/v2/everything?q=x")
    except urllib.error.HTTPError:
        return None
    return {}

def build():
    return StateGraph(TypedDict("State", {"n": int})).add_node(ask).add_edge(START, "ask")

async def slow():
    until = time.monotonic() + 2.5
    while time.monotonic() < until:
        pass
    return build()

async def patient():
    while ask() is None:
        time.sleep(0.2)
    return build()
"""


def statuses_after_a_restart(lab, graph):
    lab.write("shop.py", SHOP)
    window = "{type: status, service: news, code: 503, from: 'node:ask:start', for: 2s}"
    faults = f"[{window}, {{type: kill, at: 'node:ask:end'}}]"
    text = f"graph: shop.py:{graph}\ninput: {{n: 1}}\nservices: news\nfaults: {faults}"
    scenario = load_scenario(lab.write("shop.yaml", text))
    spec = TrialSpec(scenario, "sync", tuple(scenario.faults))
    history = lab.runner.run(run_trial(lab.shared, spec)).history
    again = {request.id for request in history.of(Request) if request.process == 2}
    return [each.status for each in history.of(Response) if each.request in again]


def test_a_slow_restart_does_not_use_up_a_faults_window(lab):
    assert statuses_after_a_restart(lab, "slow") == [503]


def test_a_window_runs_out_for_a_start_that_waits_for_its_end(lab):
    statuses = statuses_after_a_restart(lab, "patient")
    assert (statuses[0], statuses[-1]) == (503, 200)
