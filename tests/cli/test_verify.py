"""`chaos verify` tells a fix from a cover-up."""

import pytest

from cli.refunds import KEYED, LOOKS_FIRST, POST, ROUTE, write_agent

pytestmark = pytest.mark.warm
SCENARIO = """
graph: agent.py:graph
input: {order_id: A-17}
durability: sync
on_error: resume
services:
  orders: {kind: http, hosts: orders.example.com, routes: [{resource: /refunds}]}
"""


def verified(project, folder):
    ran = project.chaos("verify", folder)
    (bug,) = ran.results["verified"]
    assert ran.code == {"fixed": 0, "inconclusive": 3}.get(bug["state"], 1), ran.output
    return f"{bug['state']}: {bug['why']}"


def test_each_change_is_called_what_it_is(project):
    write_agent(project)
    found = project.chaos("explore", "--only", "kill", "--durability", "sync").folder
    reads_a_new_key = KEYED.replace("{order_id}", "{state['claim_id']}")
    for call, settings, state in [
        (POST, "", "still failing: when the process dies after POST"),
        ("pass", "", f"hidden: {ROUTE} no longer happens"),
        (POST, "expect: {no_duplicate_effects: false}", "hidden: no_duplicate_effects is turned"),
        (
            POST,
            "known_failures: {all: no_duplicate_effects}",
            "hidden: no_duplicate_effects is now",
        ),
        (POST, f"assume: {{{ROUTE}: harmless}}", f"hidden: {ROUTE} is now assumed to be harmless"),
        (KEYED, "", "inconclusive: POST orders.example.com/refunds was sent twice"),
        (KEYED, f"assume: {{{ROUTE}: keyed}}", "fixed"),
    ]:
        write_agent(project, call)
        project.write("chaos.yaml", settings)
        assert verified(project, found).startswith(state)
    write_agent(project, reads_a_new_key)
    agent = project.root / "agent.py"
    agent.write_text(agent.read_text().replace("id: str", "id: str\n    claim_id: str"))
    assert verified(project, found).startswith("fixed")


def test_looking_before_a_retry_is_no_fix(project):
    write_agent(project)
    project.write("s.yaml", SCENARIO)
    found = project.chaos("explore", "s.yaml", "--only", "kill").folder
    write_agent(project, LOOKS_FIRST)
    assert project.chaos("explore", "s.yaml", "--only", "kill").code == 0
    ran = project.chaos("verify", found)
    failing = {trial["faults"][0]["type"] for trial in ran.faulted if trial["verdict"] == "fail"}
    assert ran.results["verified"][0]["state"] == "still failing" and "late" in failing


def test_there_must_be_a_finding_to_verify(project):
    ran = project.chaos("verify")
    assert ran.code == 2 and "no run to verify" in ran.output
