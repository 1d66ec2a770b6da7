import pytest

BASE = """
    name: base
    graph: ../agent.py:graph
    input: {n: 1}
    env: {A: a, B: b}
    config: {recursion_limit: 9, configurable: {user: ada}}
    services:
      - payments
      - crm: {kind: http, hosts: crm.localhost, routes: {path: /old}}
      - db: {kind: function, target: "tools.py:save"}
    faults: {type: reset, service: crm}
    expect: {effects: {payments: 1}, no_rework: true, custom: "tools.py:check"}
"""


@pytest.fixture(autouse=True)
def base(project):
    project.write("shared/tools.py", "")
    project.write("shared/_base.yaml", BASE)


def test_sections_merge_and_the_rest_is_replaced(load):
    found = load("""
        extends: shared/_base.yaml
        inputs: [1, 2]
        env: {B: c}
        config: {configurable: {plan: free}}
        services: {mail: , crm: {routes: {path: /new}}}
        faults: {type: timeout, service: mail}
        expect: {no_rework: false}
    """)
    assert (found.name, found.turns, found.env) == ("s", [1, 2], {"A": "a", "B": "c"})
    assert found.config == {"recursion_limit": 9, "configurable": {"user": "ada", "plan": "free"}}
    assert list(found.services) == ["payments", "crm", "db", "mail"]
    crm = found.services["crm"]
    assert (crm.hosts, [route.path for route in crm.routes]) == (["crm.localhost"], ["/new"])
    assert [fault.type for fault in found.faults] == ["timeout"]
    assert (found.expect.effects, found.expect.no_rework) == ({"payments": 1}, False)


def test_a_path_is_relative_to_the_file_that_states_it(load, project):
    project.write("a/middle.yaml", "extends: ../shared/_base.yaml")
    found = load("extends: ../middle.yaml", "a/b/s.yaml")
    assert found.graph == f"{project.root}/agent.py:graph"
    assert found.services["db"].target == f"{project.root}/shared/tools.py:save"
    assert found.expect.custom == [f"{project.root}/shared/tools.py:check"]


def test_an_empty_section_keeps_the_parents_checks_and_faults(load):
    found = load("extends: shared/_base.yaml\nexpect:\nfaults:\ngraph:\n")
    assert (found.expect.effects, len(found.faults)) == ({"payments": 1}, 1)
    assert load("extends: shared/_base.yaml\nfaults: []").faults == []


def test_a_mistake_is_placed_in_the_file_that_has_it(refusal, project):
    assert refusal("extends: shared/_base.yaml\nseed: x").startswith("s.yaml:2: seed")
    assert refusal("seed: 1\nextends: gone.yaml") == "s.yaml:2: extends: gone.yaml does not exist"
    assert "one file" in refusal("extends: [a.yaml, b.yaml]")
    project.write("shared/_base.yaml", BASE.replace("hosts", "hots"))
    assert refusal("extends: shared/_base.yaml\nservices: mail").startswith("shared/_base.yaml:8:")
