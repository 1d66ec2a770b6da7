"""One run shows that many call sites retry, and a site that does not is still found."""

import shutil

import pytest

from support import require

pytestmark = pytest.mark.warm

AGENT = """
    import os, httpx
    from langgraph.graph import START, StateGraph

    def reading(name, tries):
        def read(state):
            for _ in range(tries):
                if (reply := httpx.get(os.environ["PAYMENTS_URL"] + "/v1/charges")).is_success:
                    break
            {}
            return state
        return name, read

    nodes = [reading(name, 1 if name == {!r} else 2) for name in "abcde"]
    graph = StateGraph(dict).add_sequence(nodes).add_edge(START, "a")
"""


@pytest.mark.parametrize(
    ("ending", "careless", "run"),
    [("", "", 2), ("reply.raise_for_status()", "d", 10), ("", "d", 10), ("", "a", 10)],
    ids=["all retry", "one raises", "one goes without", "the first goes without"],
)
def test_call_sites_are_inferred_only_if_one_run_shows_each_retrying(
    project, ending, careless, run
):
    project.write("agent.py", AGENT.format(ending, careless))
    scenario = project.write("s.yaml", "graph: agent.py:graph\nservices: payments")
    pruned, whole = (
        project.chaos("explore", scenario, "--only=status", "--durability=sync", *flags)
        for flags in ([], ["--exhaustive"])
    )

    def results(ran):
        return {t["id"]: (t["verdict"], t["outcome"], t["requests"]) for t in ran.faulted}

    assert len(whole.faulted) == 10 and results(pruned) == results(whole)
    assert sum(not trial["same_as"] for trial in pruned.faulted) == run


def test_requests_from_no_known_line_do_not_stand_for_each_other(project):
    require(shutil.which("curl"), "curl")
    source = """
        import os, subprocess
        from langgraph.graph import START, StateGraph

        def get(*flags):
            url = os.environ["PAYMENTS_URL"] + "/v1/charges"
            subprocess.run(["curl", "-sf", url, *flags], check=True)

        graph = StateGraph(dict).add_node("careful", lambda _: get("--retry", "1"))
        graph.add_node("careless", lambda _: get()).add_edge(START, "careful")
        graph.add_edge("careful", "careless")
    """
    project.write("agent.py", source)
    scenario = project.write("s.yaml", "graph: agent.py:graph\nservices: payments")
    ran = project.chaos("explore", scenario, "--only=status", "--durability=sync")
    verdicts = {("nth=2" in trial["label"], trial["verdict"]) for trial in ran.faulted}
    assert verdicts == {(False, "pass"), (True, "fail")}


@pytest.mark.parametrize(("careless", "run"), [(0, 2), (4, 10)], ids=["all retry", "one does not"])
def test_one_run_can_stand_for_requests_from_no_known_line(project, careless, run):
    require(shutil.which("curl"), "curl")
    source = f"""
        import os, subprocess
        from langgraph.graph import START, StateGraph

        def get(number):
            curl = ["curl", "-sf", os.environ["PAYMENTS_URL"] + "/v1/charges"]
            if subprocess.run(curl).returncode and number != {careless}:
                subprocess.run(curl)

        def read(state):
            get(1)
            get(2)
            get(3)
            get(4)
            get(5)

        graph = StateGraph(dict).add_node(read).add_edge(START, "read")
    """
    project.write("agent.py", source)
    scenario = project.write("s.yaml", "graph: agent.py:graph\nservices: payments\nconfine: false")
    ran = project.chaos("explore", scenario, "--only=status", "--durability=sync")
    sent = sorted(trial["requests"]["payments"] for trial in ran.faulted)
    assert sent == ([5] * 2 + [6] * 8 if careless else [6] * 10)
    assert sum(not trial["same_as"] for trial in ran.faulted) == run


def test_torn_replies_are_tried_in_one_run_too(project):
    patient = """
    def get(url):
        try:
            return httpx.get(url)
        except httpx.TransportError:
            return httpx.Response(502)
    """
    project.write("agent.py", AGENT.format("", "").replace("httpx.get(", "get(") + patient)
    scenario = project.write("s.yaml", "graph: agent.py:graph\nservices: payments")
    trials = project.chaos("explore", scenario, "--only=corrupt", "--durability=sync").faulted
    assert [trial["verdict"] for trial in trials] == ["pass"] * 5
    assert sum(not trial["same_as"] for trial in trials) == 1
