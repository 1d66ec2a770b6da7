"""Faults at reads are not tried again where they could teach nothing, and are where they could."""

import shutil

import pytest

from support import require

pytestmark = pytest.mark.warm

NATIVE = """
    import os, subprocess
    from langgraph.graph import START, StateGraph

    def reading(name):
        def read(state):
            for _ in range(3):
                curl = ["curl", "-sf", os.environ["PAYMENTS_URL"] + "/v1/charges"]
                subprocess.run(curl, check=name == "strict")
        return name, read

    graph = StateGraph(dict).add_sequence(list(map(reading, ["lax", "strict"])))
    graph.add_edge(START, "lax")
"""


@pytest.fixture
def search_native(project):
    require(shutil.which("curl"), "curl")
    project.write("agent.py", NATIVE)
    scenario = project.write("s.yaml", "graph: agent.py:graph\nservices: payments\nconfine: false")
    return lambda *flags: project.chaos("explore", scenario, "--durability=sync", *flags)


def test_a_native_read_that_a_node_goes_without_stands_for_that_nodes_others(search_native):
    trials = search_native("--only=reset").faulted
    found = {t["faults"][0].get("nth", 1): (t["verdict"], bool(t["same_as"])) for t in trials}
    assert sorted(found[nth] for nth in (1, 2, 3)) == [("pass", False), *[("pass", True)] * 2]
    assert [found[nth] for nth in (4, 5, 6)] == [("fail", False)] * 3


@pytest.mark.parametrize(("how", "run"), [("read()", 1), ("pool.submit(*CURL).result()", 3)])
def test_a_retried_native_read_stands_for_others_only_if_its_lines_are_known(project, how, run):
    require(shutil.which("curl"), "curl")
    source = f"""
        import concurrent.futures, os, subprocess
        from langgraph.graph import START, StateGraph

        def work(state):
            CURL = subprocess.call, ["curl", "-sf", os.environ["PAYMENTS_URL"] + "/v1/charges"]
            read, pool = lambda: CURL[0](CURL[1]), concurrent.futures.ThreadPoolExecutor()
            for _ in range(3):
                any({how} == 0 for _ in range(2))

        graph = StateGraph(dict).add_node(work).add_edge(START, "work")
    """
    project.write("agent.py", source)
    scenario = project.write("s.yaml", "graph: agent.py:graph\nservices: payments\nconfine: false")
    trials = project.chaos("explore", scenario, "--only=reset", "--durability=sync").faulted
    assert [trial["requests"]["payments"] for trial in trials] == [4] * 3
    assert sum(not trial["same_as"] for trial in trials) == run


def test_each_node_gets_one_kill_among_its_native_reads_unless_all_are_asked_for(search_native):
    def at_reads(*flags):
        kills = (trial["faults"][0] for trial in search_native("--only=kill", *flags).faulted)
        return {(kill["at"], kill.get("nth", 1)) for kill in kills if "payments" in kill["at"]}

    assert at_reads() == {("payments:received", 1), ("payments:received", 4)}
    assert len(at_reads("--exhaustive")) == 12


def test_a_search_says_that_a_native_clients_timeout_was_not_tested(search_native):
    warnings = search_native("--only=hang,reset").results["warnings"]
    assert any("whether the calls to payments have a timeout" in each for each in warnings)


APP = """
    from contextlib import suppress
    import httpx
    from fastapi import FastAPI
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, StateGraph

    def look(state):
        with suppress({caught}):
            httpx.get("https://shop.localhost/stock").raise_for_status()
        return state

    graph = StateGraph(dict).add_node(look).add_edge(START, "look").compile(InMemorySaver())
    THREAD = dict(configurable=dict(thread_id="t"))
    app = FastAPI()

    @app.post("/one")
    def one():
        graph.invoke(dict(a=1), THREAD)
        {after_one}

    @app.post("/two")
    def two():
        list(graph.stream(dict(a=1), THREAD))
        {after_two}
"""


@pytest.mark.parametrize(
    ("caught", "acts", "flags", "scenarios"),
    [
        ("httpx.HTTPError", False, [], 1),
        ("httpx.HTTPError", False, ["--exhaustive"], 2),
        ("httpx.HTTPError", True, [], 2),
        ("KeyError", False, [], 2),
    ],
    ids=["absorbed", "exhaustive", "another effect follows", "the node raises"],
)
def test_a_later_scenario_gets_a_reads_fault_only_if_it_could_go_otherwise(
    project, caught, acts, flags, scenarios
):
    after = {
        f"after_{name}": f"httpx.post('https://shop.localhost/{name}')" if acts else ""
        for name in ("one", "two")
    }
    project.write("requirements.txt", "langgraph")
    project.write("app.py", APP.format(caught=caught, **after))
    ran = project.chaos("explore", "--only=reset", *flags)
    assert len(ran.results["scenarios"]) == 2
    at_the_read = [trial for trial in ran.faulted if trial["faults"][0].get("nth", 1) == 1]
    assert len({trial["scenario"] for trial in at_the_read}) == scenarios


@pytest.mark.parametrize(
    ("route", "scenarios"),
    [
        ("list(graph.stream(dict(a=1), THREAD))", 1),
        ("list(graph.stream(dict(a=1), THREAD, durability='sync'))", 2),
        ("list(graph.stream(None if graph.get_state(THREAD).next else dict(a=1), THREAD))", 2),
        ("note('refunds.txt'), list(graph.stream(dict(a=1), THREAD))", 2),
    ],
    ids=["alike", "it saves otherwise", "it recovers otherwise", "it doubles more"],
)
def test_a_second_route_gets_kills_at_writes_unless_it_is_like_the_first(project, route, scenarios):
    source = f"""
        import sqlite3
        from fastapi import FastAPI
        from langgraph.checkpoint.sqlite import SqliteSaver
        from langgraph.graph import START, StateGraph

        builder = StateGraph(dict).add_sequence([("look", lambda s: s), ("pack", lambda s: s)])
        builder.add_edge(START, "look")
        THREAD = dict(configurable=dict(thread_id="t"))
        app = FastAPI()

        def note(name):
            with open(name, "a") as file:
                file.write("done\\n")

        def build():
            note("orders.txt")
            connection = sqlite3.connect("saved.db", check_same_thread=False)
            return builder.compile(SqliteSaver(connection))

        @app.post("/one")
        def one():
            build().invoke(dict(a=1), THREAD)

        @app.post("/two")
        def two():
            graph = build()
            {route}
    """
    project.write("requirements.txt", "langgraph")
    project.write("app.py", source)
    ran = project.chaos("explore", "--only=kill")

    def killed_at(kind):
        return {t["scenario"] for t in ran.faulted if t["faults"][0]["at"].startswith(kind)}

    assert (len(killed_at("node:look")), len(killed_at("checkpoint"))) == (2, scenarios)
    for shown in (ran.output, (ran.folder / "report.html").read_text()):
        assert ("would repeat those of an earlier scenario" in shown) == (scenarios == 1)
