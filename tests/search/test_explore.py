import pytest

from support import AGENTS
from warm_command import WarmProject

pytestmark = pytest.mark.warm

SHOP = "graph: {agents}/shop.py:{graph}\ninput: {input}\nservices: payments\n"


def shop(project, graph="linear", input="{amount: 100}", more=""):
    return project.write("shop.yaml", SHOP.format(agents=AGENTS, graph=graph, input=input) + more)


@pytest.fixture(scope="module")
def unkeyed(tmp_path_factory, shared_resources):
    project = WarmProject(tmp_path_factory.mktemp("unkeyed"), *shared_resources)
    return project.chaos("explore", shop(project))


def test_one_missing_key_is_one_finding_that_names_the_node(unkeyed):
    causes = unkeyed.results["explorations"][0]["causes"]
    found = [(cause["finding"]["check"], cause["finding"]["node"]) for cause in causes]
    assert unkeyed.code == 1
    assert found == [("no_duplicate_effects", "charge"), ("completes", "charge")]
    assert len(causes[0]["trials"]) > 10
    assert "charge can run twice after a kill" in unkeyed.output
    assert not [trial for trial in unkeyed.faulted if ":effect" in trial["label"]]
    assert "no mode prevents that; it needs an idempotency key" in unkeyed.output


def test_each_cause_is_told_once_before_the_findings_and_the_likeliest_first(unkeyed):
    lines = unkeyed.output.partition("FAIL ")[0].splitlines()
    told = [line for line in lines if line.startswith("Found: ")]
    assert told == [
        "Found: “create payment_intent” on payments happens twice",
        "Found: charge fails",
    ]


def test_one_kill_is_run_for_each_crash_state_and_the_rest_say_so(unkeyed):
    trials = {trial["id"]: trial for trial in unkeyed.results["trials"]}
    inferred = [trial for trial in trials.values() if trial["same_as"]]
    counts = f"{len(trials)} trials ({len(trials) - len(inferred)} run, {len(inferred)} inferred)"
    saved = [file for file in unkeyed.folder.glob("histories/*") if "-" not in file.name]
    kills = [trial for trial in trials.values() if trial["kills"]]
    assert sum(bool(trial["same_as"]) for trial in kills) > len(kills) / 2
    assert len(saved) == len(trials) - len(inferred)
    for trial in inferred:
        ran = trials[trial["same_as"]]
        assert (ran["same_as"], trial["duration_s"]) == (None, None)
        assert (trial["verdict"], trial["history"]) == (ran["verdict"], ran["history"])
    assert counts in unkeyed.output
    for name in ("report.html", "summary.md"):
        assert counts in (unkeyed.folder / name).read_text()
    assert (unkeyed.folder / "junit.xml").read_text().count("Not run: inferred") == len(inferred)
    causes = unkeyed.results["explorations"][0]["causes"]
    assert not any(trials[cause["trial"]]["same_as"] for cause in causes)


def test_every_request_gets_a_503_a_429_and_a_lost_reply(unkeyed):
    added = [t["faults"][0] for t in unkeyed.faulted if t["durability"] == "sync"]
    on_requests = {(f["type"], f.get("code"), f.get("stage")) for f in added if f["type"] != "kill"}
    assert on_requests >= {("status", 503, None), ("status", 429, None), ("reset", None, "applied")}
    assert all(fault["fired"] == 1 for fault in added)


def test_the_crash_map_has_the_right_values(unkeyed):
    rows = unkeyed.results["explorations"][0]["crash_map"]
    states = {row["point"]: {c: cell["state"] for c, cell in row["cells"].items()} for row in rows}
    assert states["node:pack:start"] == {
        "sync landed": "safe",
        "sync lost": "safe",
        "async landed": "safe",
        "async lost": "duplicated",
        "exit landed": "duplicated",
    }
    assert set(states["payments:applied"].values()) == {"duplicated"}
    assert set(states["payments:received"].values()) == {"safe"}
    order = list(states)
    assert order.index("node:charge:start") < order.index("payments:applied")
    assert order.index("payments:applied") < order.index("checkpoint:1:before")


def test_the_saved_file_fails_the_same_way_from_another_folder(unkeyed, project):
    cause = unkeyed.results["explorations"][0]["causes"][0]
    ran = project.chaos("run", unkeyed.folder / cause["file"])
    assert (cause["replays"], ran.code) == (True, 1)
    assert [f["message"] for f in ran.faulted[0]["findings"]] == [cause["finding"]["message"]]


def test_a_keyed_agent_survives_every_kill(project):
    ran = project.chaos("explore", shop(project, input="{amount: 1, key: A}"), "--only", "kill")
    assert ran.code == 0
    assert {trial["kills"] for trial in ran.faulted} == {1}


def test_a_budget_starts_at_the_effects_and_says_what_it_left(project):
    scenario = shop(project, input="{amount: 1, key: A}")
    ran = project.chaos("explore", scenario, "--only=kill", "--budget=0", "--durability=sync")
    exploration = ran.results["explorations"][0]
    assert ran.code == 3
    assert len(exploration["untried"]) == exploration["planned"] == 36
    assert exploration["untried"][0] == "sync: kill at=payments:applied"
    assert "Not covered: 36 of 36 trials" in ran.output


def test_a_fault_that_does_not_matter_is_shrunk_away(project):
    scenario = shop(project, more="faults: [{type: latency, service: payments, delay: 1ms}]")
    ran = project.chaos("explore", scenario, "--only=term", "--durability=exit")
    saved = (ran.folder / ran.results["explorations"][0]["causes"][0]["file"]).read_text()
    assert "signal: TERM" in saved and "latency" not in saved


def test_depth_two_finds_what_no_single_fault_does(project):
    project.write(
        "agent.py",
        """
        import os, urllib.error, urllib.request, uuid
        from typing import TypedDict
        from langgraph.graph import START, StateGraph

        def pay(key):
            url = os.environ["PAYMENTS_URL"] + "/v1/charges"
            body = b"amount=1&currency=usd"
            urllib.request.urlopen(urllib.request.Request(url, body, {"Idempotency-Key": key}))

        def charge(state):
            try:
                pay("order-17")
            except urllib.error.HTTPError:
                pay(str(uuid.uuid4()))

        graph = StateGraph(TypedDict("State", {"n": int}))
        graph.add_node(charge).add_edge(START, "charge")
        """,
    )
    scenario = project.write(
        "s.yaml", "graph: agent.py:graph\nservices: payments\ndurability: exit"
    )
    ran = project.chaos("explore", scenario, "--only=kill,status", "--depth=2")
    exploration = ran.results["explorations"][0]
    duplicate = exploration["causes"][0]
    saved = (ran.folder / duplicate["file"]).read_text()
    assert {trial["verdict"] for trial in ran.faulted if len(trial["faults"]) == 1} == {"pass"}
    assert (ran.code, duplicate["finding"]["check"]) == (1, "no_duplicate_effects")
    assert "type: status" in saved and "type: kill" in saved
    assert any(trial["kills"] == 2 for trial in ran.faulted)
    assert {trial["verdict"] for trial in ran.faulted} == {"pass", "fail"}


@pytest.mark.parametrize("graph", ["fan_out", "afan_out"])
def test_parallel_tasks_give_the_same_trials_whatever_the_jobs(project, graph):
    def explore(jobs):
        ran = project.chaos("explore", shop(project, graph), "--durability=sync", f"--jobs={jobs}")
        keys = ("verdict", "effects", "requests", "node_runs")
        # Once `late` has made a task raise, its sibling's result may or may not be saved.
        return {
            trial["label"]: [trial[key] for key in keys[: 2 if "late" in trial["label"] else None]]
            for trial in ran.faulted
        }

    few = explore(1)
    assert few == explore(4)
    assert {figures[0] for figures in few.values()} == {"pass", "fail"}


def test_what_fails_with_no_fault_is_reported_once(project):
    source = """
        import operator
        from typing import Annotated, TypedDict
        from langgraph.graph import START, StateGraph
        class State(TypedDict):
            items: Annotated[list, operator.add]
        graph = StateGraph(State).add_node("echo", lambda state: state).add_edge(START, "echo")
    """
    project.write("echo.py", source)
    scenario = project.write("echo.yaml", "graph: echo.py:graph\ninput: {items: [a]}")
    ran = project.chaos("explore", scenario, "--durability=sync")
    failed = [trial for trial in ran.results["trials"] if trial["verdict"] == "fail"]
    assert (ran.code, [trial["baseline"] for trial in failed]) == (1, [True])
    assert len(ran.faulted) > 5
