import json

import pytest

import graphchaos
from graphchaos.common.errors import UsageError
from graphchaos.scenario import build_scenario, load_scenario

pytestmark = pytest.mark.warm

AGENT = """
import os, urllib.request
from typing import TypedDict
from langgraph.graph import START, StateGraph

def book(state):
    if state["card_token"] == "HUSH-" + "input" and os.environ["CRM_KEY"].endswith("env-1"):
        body = f"password={state['code']}&card={state['card_token']}".encode()
        urllib.request.urlopen(os.environ["CRM_URL"] + "/book", body)

State = TypedDict("State", {"card_token": str, "code": str})
graph = StateGraph(State).add_node(book).add_edge(START, "book")
"""
BASE = {
    "graph": "agent.py:graph",
    # Only the agent's request shows that `code` is a secret.
    "input": {"card_token": "HUSH-input", "code": "HUSH-learnt"},
    "env": {"CRM_KEY": "HUSH-env-1", "PLACE": "${tmp}"},
    "config": {"configurable": {"a.pwd": 47114711, "seen": {"HUSH-input": 1}}},
    "context": {"db": "postgresql://app:HUSH-db-1@db.localhost/${thread}"},
    "answers": {"ask": {"passwords": ["HUSH"]}},
    "services": [
        {"crm": {"kind": "http", "routes": {"path": "/book", "json": {"token": "HUSH-route"}}}}
    ],
    "durability": "exit",
}
FAULT = {"type": "status", "service": "crm", "code": 503, "when": "HUSH-learnt"}


def saved_text(folder):
    return "".join(file.read_text() for file in folder.rglob("*") if file.is_file())


def test_a_saved_failure_refers_to_its_scenario_and_replays(project):
    project.write("agent.py", AGENT)
    project.write("_base.yaml", json.dumps(BASE))
    known = {"exit": ["no_duplicate_effects"]}
    child = {"extends": "../_base.yaml", "faults": FAULT, "description": "Pays with HUSH-input"}
    file = project.write("sub/s.yaml", json.dumps(child | {"known_failures": known}))
    ran = project.chaos("explore", "sub/s.yaml", "--only=status", "--seed=7", "--clock=fast")
    assert ran.code == 1, ran.output
    assert "HUSH" not in ran.output + saved_text(ran.folder)
    assert "47114711" not in saved_text(ran.folder)
    cause = next(c for c in ran.results["explorations"][0]["causes"] if c["finding"]["node"])
    saved, first = load_scenario(ran.folder / cause["file"]), load_scenario(file)
    for key in ("input", "env", "config", "context", "answers", "services", "faults"):
        assert getattr(saved, key) == getattr(first, key)
    assert (saved.seed, saved.clock, saved.known_failures) == (7, "fast", {})
    assert project.chaos("run", ran.folder / cause["file"]).code == 1


def test_with_no_file_to_refer_to_it_says_what_to_supply(project):
    project.write("agent.py", AGENT)
    scenario = build_scenario(BASE | {"faults": FAULT}, project.root)
    graphchaos.explore(scenario, only="status", out=project.root / "out")
    assert "HUSH" not in saved_text(project.root / "out")
    (file,) = (project.root / "out" / "failures").iterdir()
    with pytest.raises(UsageError, match=r"yaml:\d+: input.card_token: this value was left out"):
        load_scenario(file)


def test_a_reference_to_a_value_that_is_gone_is_refused(project):
    project.write("base.yaml", "command: {run: serve, headers: {X-Key: abc}}")
    text = "extends: base.yaml\ncommand: {headers: {X-Other: '${extends:command.headers.X-%s}'}}"
    assert load_scenario(project.write("s.yaml", text % "Key")).command.headers["X-Other"] == "abc"
    with pytest.raises(UsageError, match=r"s.yaml:2: .* the extended file has no such value"):
        load_scenario(project.write("s.yaml", text % "Gone"))


@pytest.mark.parametrize(
    "line",
    [
        "env: {CRM_KEY: [HUSH]}",
        "env: [CRM_KEY=HUSH]",
        "env: [{X_AUTH: HUSH}]",
        "config: [{password: %s}]" % ("HUSH" * 30),
        "input: {token: HUSH-4711}\nclock: HUSH-4711",
    ],
)
def test_an_error_in_a_scenario_does_not_quote_a_secret(project, line):
    with pytest.raises(UsageError, match="redacted") as raised:
        load_scenario(project.write("s.yaml", f"graph: m:g\n{line}"))
    assert "hush" not in str(raised.value).lower()
