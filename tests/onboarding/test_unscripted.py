"""The commands, given graphs in place of scenarios."""

import json

import pytest
from ruamel.yaml import YAML

from graphchaos.common.errors import UsageError
from graphchaos.onboarding.targets import find_targets, names_a_graph

pytestmark = pytest.mark.warm

AGENT = """
    import os, shutil
    from langgraph.graph import END, START, MessagesState, StateGraph
    def tidy(state):
        shutil.rmtree("exports", ignore_errors=True)
    tidier = StateGraph(MessagesState).add_node(tidy).add_edge(START, "tidy")
    locked = StateGraph(MessagesState).add_node("hall", lambda _: None).add_edge(START, "hall")
    locked.add_node("vault", lambda _: None).add_conditional_edges("hall", lambda _: END)
"""


def test_each_graph_is_taken_confined_and_an_unreached_node_is_no_pass(project):
    project.write("agent.py", AGENT)
    decoy = project.write("exports/keep.csv", "1")
    graphs = {name: f"./agent.py:{name}" for name in ("tidier", "locked")}
    project.write("langgraph.json", json.dumps({"graphs": graphs}))
    ran = project.chaos("run", "--durability=sync")
    assert (ran.code, decoy.read_text()) == (3, "1"), ran.output
    assert "Found 2 graphs, and taking each: tidier, locked" in ran.output
    assert [trial["verdict"] for trial in ran.results["trials"]] == ["pass", "pass"]
    [problem] = ran.results["problems"]
    assert problem.startswith("In locked, no run reached the node vault.")

    again = project.chaos("run", ran.folder / "scenarios", "--out", ran.folder)
    assert (again.code, "that would replace" in again.output) == (2, True)


@pytest.mark.parametrize(
    ("argument", "is_graph"),
    [
        ("agent.py:graph", True),
        ("agent.py", True),
        ("langgraph.json", True),
        ("langgraph.json:my agent", True),
        ("shop.agent:graph", True),
        ("chaos/shop.yaml", False),
        ("runs-12:30/shop.yaml", False),
        ("scenarios", False),
    ],
)
def test_a_graph_is_told_from_a_scenario(argument, is_graph):
    assert names_a_graph(argument) is is_graph


def test_a_file_that_is_missing_or_has_no_graph_is_named(project):
    with pytest.raises(UsageError, match=r"gone\.py does not exist"):
        find_targets([f"{project.root}/gone.py:graph"])
    with pytest.raises(UsageError, match=r"no graph was found in \S+empty\.py"):
        find_targets([str(project.write("empty.py", ""))])


@pytest.mark.parametrize("asked_in", ["factory", "node"])
def test_an_mcp_server_is_named_and_the_advice_works(project, asked_in):
    pytest.importorskip("langchain_mcp_adapters")
    project.write(
        "agent.py",
        """
        from langchain_mcp_adapters.client import MultiServerMCPClient
        from langgraph.graph import START, MessagesState, StateGraph
        desk = {"transport": "streamable_http", "url": "https://desk.localhost/mcp"}
        async def complain(state):
            for tool in await MultiServerMCPClient({"desk": desk}).get_tools():
                await tool.ainvoke({})
        node = StateGraph(MessagesState).add_node(complain).add_edge(START, "complain")
        async def factory():
            await MultiServerMCPClient({"desk": desk}).get_tools()
            return node
        """,
    )
    ran = project.chaos("run", f"agent.py:{asked_in}")
    assert ran.code == 3, ran.output
    assert "desk is an MCP server" in ran.results["problems"][0]

    keys = YAML(typ="safe").load(file := ran.folder / f"scenarios/{asked_in}.yaml")
    del keys["services"]["desk"]["routes"]
    keys["services"]["desk"] |= {"kind": "mcp", "tools": {"name": "open_ticket"}}
    file.write_text(json.dumps(keys))
    mended = project.chaos("run", file, "--durability=sync")
    assert (mended.code, mended.results["trials"][0]["effects"]) == (0, {"desk": 1}), mended.output
