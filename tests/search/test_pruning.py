"""Which trials are taken to be the same, and that running them all gives the same results."""

import asyncio
from dataclasses import replace

import pytest

from graphchaos import plugin
from graphchaos.faults.kill import Kill, kill
from graphchaos.history.log import History
from graphchaos.plugin.registry import registry
from graphchaos.runs.engine import Judged
from graphchaos.scenario import load_scenario
from graphchaos.search import pruning
from graphchaos.search.candidates import Reach, candidates
from graphchaos.search.crash_states import states
from support import AGENTS, one_node

pytestmark = pytest.mark.warm

WORK = {"node:work:start", "node:work:end"}


def planned(lab, text, strategy=kill):
    """The `landed` kills of a real run under sync, and its `Judged`."""

    async def no_rehearsal(*_):
        return None

    file = lab.write("planned.yaml", f"{text}\ndurability: sync")
    judged, scenario = lab.modes(file)["sync"], load_scenario(file)
    faults = tuple(scenario.faults)
    found = candidates(judged.history, "sync", faults, Reach((strategy,)))
    landed = [each for each in found if each.column != "sync lost"]
    branch = pruning.Branch("sync", faults, judged.history, landed)
    return asyncio.run(pruning.plan(scenario, branch, no_rehearsal)), judged


def groups(lab, text, strategy=kill):
    found = pruning.groups(planned(lab, text, strategy)[0])
    return [[each.candidate.strikes.point[0] for each in group] for group in found]


def test_a_write_or_a_request_parts_two_points_and_computing_does_not(lab):
    pay = "urlopen(os.environ['PAYMENTS_URL'] + '/v1/charges', b'amount=1&currency=usd')"
    found = groups(
        lab, one_node(lab, pay, top="from urllib.request import urlopen") + "services: payments"
    )
    assert found[3:-2] == [
        ["checkpoint:0:after", "node:work:start"],
        ["payments:received"],
        ["payments:applied"],
        ["node:work:end", "writes:work:before"],
        ["writes:work:after", "checkpoint:1:before"],
        # The one that has done the most is run.
        ["node:after:end", "writes:after:before", "checkpoint:1:after", "node:after:start"],
    ]


@pytest.mark.parametrize(
    ("body", "keys"),
    [
        ("open(os.environ['DIR'] + '/job.lock', 'w').close()", "env: {DIR: '${tmp}'}"),
        ("os.mkdir(os.environ['DIR'] + '/held')", "env: {DIR: '${tmp}'}"),
        ("get_store().put(('notes',), 'seen', {})", ""),
        ("await get_store().aput(('notes',), 'seen', {})", ""),
        ("time.sleep(30)", "clock: fast"),
        ("pass", "allow: ['localhost:9']"),
        ("pass", "expect: {no_rework: true}"),
    ],
    ids=["lock file", "folder", "store", "async store", "sleep", "a server", "no_rework"],
)
def test_work_that_may_matter_parts_a_start_from_its_end(lab, body, keys):
    found = groups(lab, one_node(lab, body, top="from langgraph.config import get_store") + keys)
    assert not any(WORK.issubset(group) for group in found)
    assert ["checkpoint:0:after", "node:work:start"] in found


@pytest.mark.parametrize(
    "body",
    [
        "logging.getLogger('daily').error('begun')",
        "tempfile.gettempdir()",
        "socket.getaddrinfo('localhost', 80)",
    ],
)
def test_a_log_and_pythons_own_files_do_not_part_a_start_from_its_end(lab, body):
    top = """
        import logging, socket, tempfile
        class Daily(logging.Handler):
            def emit(self, record):
                with open("today.log", "a") as file:
                    file.write(record.msg)
        logging.getLogger("daily").addHandler(Daily())
    """
    assert any(WORK.issubset(group) for group in groups(lab, one_node(lab, body, top=top)))


@pytest.mark.parametrize(
    ("channel", "alike"), [("list", True), ("Annotated[list, DeltaChannel(extend)]", False)]
)
def test_pending_writes_count_for_as_long_as_a_resume_would_read_them(lab, channel, alike):
    pytest.importorskip("langgraph.channels.delta")
    top = """
        from typing import Annotated
        from langgraph.channels.delta import DeltaChannel
        def extend(items, writes):
            return sum(writes, items)
    """
    history = lab.one(
        one_node(lab, "return {'out': [1]}", top=top, state=f"out: {channel}")
    ).history
    without = History(
        e for e in history if (e.type, vars(e).get("name")) != ("write", "writes:work")
    )
    whole, lacking = (states(each, "sync", writes_land=True) for each in (history, without))
    assert whole["checkpoint:1:before", 1].shown != lacking["checkpoint:1:before", 1].shown
    assert (whole["checkpoint:1:after", 1].shown == lacking["checkpoint:1:after", 1].shown) == alike


def test_no_check_of_ours_but_custom_makes_a_search_run_every_kill():
    assert [n for n, c in registry().checks.items() if c.tells_apart == "points"] == ["custom"]


def test_a_check_of_the_users_own_can_tell_any_two_points_apart(lab):
    lab.write("own.py", "def fine(trial):\n    pass")
    found = groups(lab, one_node(lab, "pass") + "expect: {custom: 'own.py:fine'}")
    assert {len(group) for group in found} == {1}


def test_a_point_beside_a_parallel_task_with_an_effect_is_like_no_other(lab):
    text = f"graph: {AGENTS}/shop.py:fan_out\ninput: {{amount: 1}}\nservices: payments"
    found, judged = planned(lab, text)
    starts = [e for e in judged.history if e.type == "point" and e.waiting_tasks]
    crowded = {e.name for e in starts if e.name.startswith("node:")}
    assert crowded
    assert all(each.state is None for each in found if each.candidate.point[0] in crowded)


PARALLEL_READS = """
    import operator, os, httpx
    from typing import Annotated, TypedDict
    from langgraph.graph import START, StateGraph
    from langgraph.types import Send
    URL, SEEN = os.environ["PAYMENTS_URL"] + "/v1/charges", set()

    async def look(task):
        async with httpx.AsyncClient() as client:
            for _ in range(task["n"]):
                await client.get(URL)
        SEEN.add(task["n"])
        return {"seen": [task["n"]]}

    def join(state):
        assert 0 in SEEN

    graph = StateGraph(TypedDict("State", {"seen": Annotated[list, operator.add]}))
    graph.add_sequence([look, join])
    graph.add_conditional_edges(START, lambda _: [Send("look", {"n": n}) for n in (2, 0, 1)])
"""


def test_kills_among_parallel_reads_are_inferred_by_whose_writes_would_land(project):
    """The agent fails if it dies with the second task's result saved, and the last node's not."""
    project.write("agent.py", PARALLEL_READS)
    keys = "graph: agent.py:graph\nservices: payments\ndurability: [async, exit]"
    scenario = project.write("s.yaml", keys)
    pruned, whole = (
        project.chaos("explore", scenario, "--only=kill", *flags)
        for flags in ([], ["--exhaustive"])
    )

    def results(ran):
        figures = ("verdict", "node_runs", "requests", "redone")
        return {(t["durability"], t["label"]): [t[each] for each in figures] for t in ran.faulted}

    assert results(pruned) == results(whole)
    in_the_step = [trial for trial in pruned.faulted if "node:look" in trial["label"]]
    assert {trial["verdict"] for trial in in_the_step} == {"pass", "fail"}
    assert sum(not trial["same_as"] for trial in in_the_step) <= 4


def test_a_strategy_may_name_states_of_its_own(lab):
    @plugin.strategy()
    def by_kind(survey):
        for arrival in survey.arrivals:
            name = arrival.point.name
            yield plugin.Addition(Kill(type="kill", at=name), arrival, state=name.partition(":")[0])

    found = groups(lab, one_node(lab, "pass"), by_kind)
    assert [{name.partition(":")[0] for name in group} for group in found] == [
        {"checkpoint"},
        {"node"},
        {"writes"},
    ]


def test_only_a_run_that_proved_something_in_the_foreseen_state_stands_for_others(lab):
    graph = one_node(lab, "pass")
    found = {each.candidate.point[0]: each for each in planned(lab, graph)[0]}
    judged = lab.one(graph + "faults: {type: kill, at: 'node:work:end'}")
    unsure = judged.trial.model_copy(update={"verdict": "inconclusive", "reasons": ["why"]})
    end = found["node:work:end"]
    elsewhere = replace(end, state=found["node:after:end"].state)
    assert pruning.stands_for_its_group([end], judged)
    assert not pruning.stands_for_its_group([end], Judged(unsure, judged.history))
    assert not pruning.stands_for_its_group([elsewhere], judged)


def asks(lab, path="/chat/completions", **body):
    body |= {"model": "m", "messages": [{"role": "user", "content": "Hi"}], "input": "Hi"}
    post = f"httpx.post(os.environ['OPENAI_BASE_URL'] + {path!r}, json={body})"
    return one_node(lab, post, top="import httpx") + "services: openai\n"


def test_a_request_that_only_reads_parts_no_points(lab):
    [alike] = [group for group in groups(lab, asks(lab)) if "openai:received" in group]
    assert alike[0] == "node:work:end" and {*WORK, "openai:applied"} <= set(alike)


@pytest.mark.parametrize(
    ("call", "keys"),
    [({}, "expect: {max_tokens: 999}"), ({"path": "/responses", "conversation": "conv_1"}, "")],
    ids=["a check counts it", "the provider keeps it"],
)
def test_a_read_that_may_matter_parts_them(lab, call, keys):
    assert ["openai:received"] in groups(lab, asks(lab, **call) + keys)


LOOP = """
    import os, httpx
    from langgraph.graph import END, START, StateGraph
    SEEN = []

    def look(state):
        httpx.get(os.environ["PAYMENTS_URL"] + "/v1/charges").raise_for_status()
        SEEN.append(state["n"])
        assert {}
        return {{"n": state["n"] + 1}}

    graph = StateGraph(dict).add_node(look).add_edge(START, "look")
    graph.add_conditional_edges("look", lambda state: "look" if state["n"] < 4 else END)
"""


@pytest.mark.parametrize(
    ("needs", "run"),
    [("SEEN", 4), ("state['n'] != 2 or 1 in SEEN", 16)],
    ids=["it resumes well", "one round needs the memory of the last"],
)
def test_a_loop_gets_a_request_fault_at_its_ends_alone_if_no_kill_harms_it(project, needs, run):
    project.write("agent.py", LOOP.format(needs))
    keys = "input: {n: 0}\nservices: payments\ndurability: [sync, exit]\nclock: fast"
    scenario = project.write("s.yaml", f"graph: agent.py:graph\non_error: resume\n{keys}")
    pruned, whole = (
        project.chaos("explore", scenario, "--only=status,kill", *flags)
        for flags in ([], ["--exhaustive"])
    )

    def results(ran):
        return {t["id"]: (t["verdict"], t["requests"], t["node_runs"]) for t in ran.faulted}

    assert results(pruned) == results(whole)
    assert sum(t["label"].startswith("status") and not t["same_as"] for t in pruned.faulted) == run


@pytest.mark.parametrize(
    ("handling", "policy", "is_inferred"),
    [
        ("get().is_success or get()", None, True),
        ("get()", None, False),
        ("get().raise_for_status()", None, False),
        ("get().raise_for_status()", "RetryPolicy(initial_interval=0.001)", False),
    ],
    ids=["the node retries", "it goes without", "it raises", "LangGraph retries"],
)
def test_a_failed_request_is_run_in_one_mode_only_if_its_node_made_it_good(
    project, handling, policy, is_inferred
):
    source = f"""
        import os, httpx
        from langgraph.graph import START, StateGraph
        from langgraph.types import RetryPolicy

        def get():
            return httpx.get(os.environ["PAYMENTS_URL"] + "/v1/charges")

        def look(state):
            {handling}
            return state

        graph = StateGraph(dict).add_node(look, retry_policy={policy}).add_edge(START, "look")
    """
    project.write("agent.py", source)
    scenario = project.write("s.yaml", "graph: agent.py:graph\nservices: payments")
    pruned, whole = (
        project.chaos("explore", scenario, "--only=status", *flags)
        for flags in ([], ["--exhaustive"])
    )

    def results(ran):
        return {t["id"]: (t["verdict"], t["outcome"], t["requests"]) for t in ran.faulted}

    assert len(whole.faulted) == 6 and results(pruned) == results(whole)
    inferred = {trial["durability"] for trial in pruned.faulted if trial["same_as"]}
    assert inferred == ({"async", "exit"} if is_inferred else set())


def test_running_every_kill_gives_the_same_results(project):
    """The lock is held only between two nodes, neither of which is saved under async `lost`."""
    project.write(
        "agent.py",
        """
        import os
        from typing import TypedDict
        from langgraph.graph import START, StateGraph

        def take(state):
            open(os.environ["LOCK"], "x").close()

        def release(state):
            if os.path.exists(os.environ["LOCK"]):
                os.remove(os.environ["LOCK"])

        graph = StateGraph(TypedDict("State", {"n": int})).add_sequence([take, release])
        graph.add_edge(START, "take")
        """,
    )
    keys = "graph: agent.py:graph\ndurability: [async, exit]\nenv: {LOCK: '${tmp}/job.lock'}"
    scenario = project.write("s.yaml", keys)
    pruned, whole = (project.chaos("explore", scenario, *flags) for flags in ([], ["--exhaustive"]))

    def results(ran):
        return {t["id"]: (t["verdict"], t["node_runs"], t["redone"]) for t in ran.faulted}

    assert results(pruned) == results(whole)
    assert {trial["verdict"] for trial in whole.faulted} == {"pass", "fail"}
    assert any(t["same_as"] for t in pruned.faulted) and "inferred" not in whole.output
    assert project.chaos("compare", whole.folder, pruned.folder, "--max-slowdown=1000").code == 0
