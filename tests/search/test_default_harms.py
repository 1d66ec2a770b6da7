"""The default search finds these with no fault written, for an entry as for a graph."""

from pathlib import Path

import pytest

from support import REPO

pytestmark = pytest.mark.warm
ZOO = REPO / "scenarios" / "zoo"


def write_without_faults(project, name):
    off = "expect: {effects: false, custom: false, no_swallowed_failures: null}"
    project.write("s.yaml", f"extends: {ZOO / name}.yaml\nfaults: []\nknown_failures: {{}}\n{off}")


@pytest.mark.parametrize(
    ("name", "family", "check", "line"),
    [
        ("ignored-refusal", "refuse", "refusal_holds", "interrupt("),
        ("swallowed-error", "outage", "no_swallowed_failures", "except httpx.HTTPError"),
        ("failed-read", "outage", "no_lost_effects", "except psycopg.Error"),
        ("no-saver-at-start", "outage", "same_checkpointer", "except psycopg.Error"),
        ("shared-global", "users", "users_apart", "current = {}"),
        ("late-ticket", "late", "no_duplicate_effects", "open_ticket(order)"),
        ("cancelled-sibling", "outage", "no_duplicate_effects", "client.post("),
        ("unanswered-request", "hang", "completes", "timeout=None"),
        ("two-effects", "rewind", "no_duplicate_effects", "charge(order)"),
    ],
)
def test_a_family_finds_the_bug_and_names_its_line(project, name, family, check, line):
    write_without_faults(project, name)
    briefs = project.chaos("explore", "s.yaml", "--only", family).results["briefs"]
    file, _, number = next(b for b in briefs if b["check"] == check)["source"].rpartition(":")
    assert line in Path(file).read_text().splitlines()[int(number) - 1]


APP = """
import os
import httpx
from fastapi import FastAPI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

def pay(state):
    if interrupt("Approve?") or {ignores}:
        httpx.post(os.environ["PAYMENTS_URL"] + "/v1/charges", data=dict(amount=1, currency="usd"))

graph = StateGraph(dict).add_node(pay).add_edge(START, "pay").compile(InMemorySaver())
app = FastAPI()
said = []

@app.post("/ask")
async def ask(body: dict):
    said.append(body["text"])
    await graph.ainvoke(body, dict(configurable=dict(thread_id=body["user_id"])))
    return said if {shares} else said[-1:]

@app.post("/decide")
async def decide(body: dict):
    config = dict(configurable=dict(thread_id="ada"))
    await graph.ainvoke(Command(resume=body["approved"]), config)
"""
REQUESTS = """
entry: app.py:app
services: [payments]
inputs:
  - {method: POST, path: /ask, json: {user_id: ada, text: Pay it}}
  - {method: POST, path: /decide, json: {approved: true}}
"""


@pytest.mark.parametrize(
    ("ignores", "shares", "found"),
    [(True, True, ["refusal_holds", "users_apart"]), (False, False, [])],
)
def test_an_app_is_refused_and_asked_by_a_second_user(project, ignores, shares, found):
    code = APP.format(ignores=ignores, shares=shares).replace("said[-1:]", '[body["text"]]')
    project.write("app.py", code)
    project.write("s.yaml", REQUESTS)
    ran = project.chaos("explore", "s.yaml", "--only", "refuse,users")
    assert [brief["check"] for brief in ran.results["briefs"]] == found, ran.output
    assert {trial["faults"][0]["type"] for trial in ran.faulted} == {"refuse", "users"}
    assert ran.code == bool(found)


def test_a_family_that_does_not_apply_adds_no_trial(project):
    write_without_faults(project, "unanswered-request-fixed")
    ran = project.chaos("explore", "s.yaml", "--only", "refuse,late,rewind,hang")
    assert [trial["faults"][0]["type"] for trial in ran.faulted] == ["hang"]
    assert ran.code == 0, ran.output


HONEST = """
import os
import httpx
from langgraph.graph import START, StateGraph

def job(state):
    status = "done"
    try:
        url = os.environ["PAYMENTS_URL"] + "/v1/charges"
        httpx.post(url, data=dict(amount=1, currency="usd")).raise_for_status()
    except httpx.HTTPError:
        status = "failed"
    httpx.put(os.environ["JOBS_URL"] + "/jobs/mine", json=dict(status=status))

graph = StateGraph(dict).add_node(job).add_edge(START, "job")
"""


def test_a_job_that_is_marked_as_failed_is_a_question_and_then_a_pass(project):
    project.write("agent.py", HONEST)
    project.write(
        "s.yaml",
        """
        graph: agent.py:graph
        durability: sync
        services:
          payments:
          jobs: {kind: http, routes: [{method: PUT, path: /jobs/mine, effect: true}]}
        faults: {type: outage, service: payments}
        """,
    )
    asked = project.chaos("run", "s.yaml")
    assert (asked.code, asked.results["questions"][0]["guess"]) == (3, "repeatable")
    project.write("chaos.yaml", (asked.folder / "chaos.yaml").read_text())
    assert project.chaos("run", "s.yaml").code == 0


@pytest.mark.parametrize("real", ["confine: false", "allow: ['file:notes.txt']"])
def test_no_second_user_is_made_up_where_the_agent_reaches_something_real(project, real):
    write_without_faults(project, "shared-global")
    scenario = project.root / "s.yaml"
    scenario.write_text(f"{scenario.read_text()}\n{real}")
    ran = project.chaos("explore", "s.yaml", "--only", "users,hang")
    assert [trial["faults"][0]["type"] for trial in ran.faulted] == ["hang"]


def test_a_put_that_is_made_again_after_a_rewind_replaces_the_first(project):
    write_without_faults(project, "forgotten-timer-fixed")
    ran = project.chaos("explore", "s.yaml", "--only", "rewind")
    assert (ran.code, [trial["label"] for trial in ran.faulted]) == (0, ["rewind before=schedule"])


@pytest.mark.warm
def test_a_wrapper_that_doubles_an_effect_in_each_node_is_one_finding(project):
    source = """
        import os, httpx
        from langgraph.graph import START, StateGraph

        def announcing(name):
            def node(state):
                httpx.post(os.environ["DESK_URL"] + "/steps", json={"step": name})
            return name, node

        graph = StateGraph(dict).add_sequence([*map(announcing, "ab")]).add_edge(START, "a")
    """
    project.write("agent.py", source)
    services = "{desk: {kind: http, routes: {path: /steps, effect: true}}}"
    project.write("s.yaml", f"graph: agent.py:graph\nservices: {services}")
    ran = project.chaos("explore", "s.yaml", "--only=kill", "--durability=sync")
    assert {f["node"] for trial in ran.faulted for f in trial["findings"]} == {"a", "b"}
    assert len(ran.results["briefs"]) == 1


@pytest.mark.warm
def test_a_stalled_stream_in_each_node_is_one_finding(project):
    source = """
        import os, httpx
        from langgraph.graph import START, StateGraph
        URL = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        BODY = {"model": "m", "stream": True, "messages": [{"role": "user", "content": "Hi"}]}

        def a(state): httpx.post(URL, json=BODY, timeout=30)
        def b(state): httpx.post(URL, json=BODY, timeout=30)

        graph = StateGraph(dict).add_sequence([a, b]).add_edge(START, "a")
    """
    project.write("agent.py", source)
    services = "services: {openai: {improvise: true}}"
    project.write("s.yaml", f"graph: agent.py:graph\n{services}\nclock: fast")
    ran = project.chaos("explore", "s.yaml", "--only=corrupt", "--durability=sync")
    assert {f["node"] for trial in ran.faulted for f in trial["findings"]} == {"a", "b"}
    assert [brief["title"] for brief in ran.results["briefs"]] == ["The run never ends"]
