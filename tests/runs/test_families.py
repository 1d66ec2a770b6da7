"""The families for what people and releases do, and the checks that a search adds unprompted."""

import shutil

import pytest

from graphchaos.common.errors import UsageError
from graphchaos.runs.folder import read_run
from support import AGENTS, checks, one_node, states

API = """
clock: fast
services:
  api: {kind: http, routes: {path: /, effect: true, idempotency_header: Idempotency-Key}}
"""
ONE, TWO = "input: {order: A, amount: 5}\n", "inputs: [{order: A}, {order: B}]\n"


@pytest.fixture
def staff(lab):
    shutil.copy(AGENTS / "counter_staff.py", lab.root)
    return lambda graph: f"graph: counter_staff.py:{graph}\n"


@pytest.fixture
def search(lab, warm):
    def search(text, **settings):
        file = lab.write("shop.yaml", text + "durability: sync\n")
        folder = warm.explore(file, "out", search=settings)
        run = read_run(folder)
        return run, {
            cause.finding.check: folder / cause.file for cause in run.explorations[0].causes
        }

    return search


def test_a_flag_that_a_stop_leaves_set_loses_the_next_order(lab, staff, search):
    run, saved = search(staff("stays_busy") + TWO + API, only="cancel")
    assert list(saved) == ["no_lost_effects"]
    assert "a later node of the last run" in run.explorations[0].causes[0].finding.fix
    assert checks(lab.modes(saved["no_lost_effects"])["sync"]) == ["no_lost_effects"]


def test_a_turn_that_builds_on_a_cancelled_one_is_not_blamed(staff, search):
    stated = "expect: {effects: {api: 2}, state: {notes: [A, B]}}\n"
    run, _ = search(staff("cart") + TWO + API + stated, only="cancel")
    assert (run.verdict, len(run.trials)) == ("pass", 7)


@pytest.mark.parametrize(
    ("graph", "then"),
    [("unkeyed", "resume"), ("in_a_thread", "next_input"), ("nested", "resume")],
)
def test_an_effect_whose_task_was_cancelled_is_done_again(lab, staff, graph, then):
    fault = f"faults: {{type: cancel, at: 'api:effect', then: {then}}}"
    judged = lab.one(staff(graph) + ONE + API + fault)
    assert checks(judged) == ["no_duplicate_effects"]
    assert (judged.trial.effects, judged.trial.kills) == ({"api": 2}, 0)


def test_an_input_that_arrives_twice_runs_twice(lab, staff):
    judged = lab.one(staff("unkeyed") + ONE + API + "faults: {type: resend}")
    assert "the input arrived twice" in judged.trial.findings[0].message


def test_even_a_narrow_search_compares_the_state(lab, staff, search):
    _, saved = search(staff("counts_in_memory") + ONE, only="kill")
    assert checks(lab.modes(saved["same_state"])["sync"]) == ["same_state"]


def test_a_list_is_blamed_unprompted_only_for_items_that_were_handed_back(staff, search):
    assert search(staff("ticks") + ONE, all=True)[0].verdict == "pass"
    assert list(search(staff("echoes") + ONE, all=True)[1]) == ["no_duplicate_items"]


def test_an_agent_may_raise_in_an_outage_if_a_resume_finishes_its_work(staff, search):
    budget = "expect: {max_requests: {api: 1}}\n"
    run, _ = search(staff("unkeyed") + ONE + API + budget, only="outage")
    assert (run.verdict, run.trials[-1].requests) == ("pass", {"api": 2})


def test_an_answer_that_reaches_another_question_is_found_unprompted(staff, search):
    script = "answer_script: [{when: Insure, answer: no}, {when: Wrap, answer: yes}]\n"
    _, saved = search(staff("asks_two_things") + ONE + script, only="resume")
    assert "answers_match" in saved


def test_a_restart_uses_up_no_answer(staff, search):
    script = "answer_script: [{answer: 7}, {answer: approve}]\nexpect: {state: {amount: 7}}\n"
    assert search(staff("reviewed") + ONE + API + script, only="kill")[0].verdict == "pass"


def test_equal_questions_in_one_node_take_successive_answers(lab, staff):
    kill = "faults: {type: kill, at: 'interrupt:*', nth: 2}"
    script = "answer_script: [{answer: a}, {answer: null}]\n"
    assert states(lab.one(staff("asks_twice") + script + kill)) == [{"notes": ["a", None]}]


def test_a_script_that_runs_out_is_inconclusive(lab, staff):
    judged = lab.one(staff("asks_twice") + "answer_script: {answer: a}")
    assert judged.trial.verdict == "inconclusive"
    assert "Add to answer_script" in judged.trial.reasons[0]


RELEASE = """
from counter_staff import chain, interrupt, post
from wording import GREETING

def draft(state):
    return {"notes": [GREETING]}

def %s(state):
    interrupt("Send it?")
    post({"text": state["notes"]})

graph = chain(draft, %s)
"""


@pytest.mark.parametrize(("node", "found"), [("send", []), ("deliver", ["no_lost_effects"])])
def test_a_release_may_reword_an_effect_but_not_drop_it(lab, staff, search, node, found):
    for folder, name, greeting in (("old/", "send", "Hi"), ("", node, "Hello")):
        lab.write(f"{folder}letters.py", RELEASE % (name, name))
        lab.write(f"{folder}wording.py", f"GREETING = {greeting!r}")
    scenario = "graph: letters.py:graph\nanswers: {send: yes, deliver: yes}\n" + API
    run, saved = search(scenario, only="deploy", deploy_from=f"{lab.root}/old/letters.py:graph")
    assert (list(saved), run.verdict) == (found, "fail" if found else "pass")
    for file in saved.values():
        assert str(lab.root) not in file.read_text()
        assert checks(lab.modes(file)["sync"]) == found


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"only": "deploy"}, "needs the older graph"),
        ({"only": "kill", "all": True}, "not both"),
        ({"deploy_from": "nowhere.py:graph"}, "--from: .* does not exist"),
    ],
)
def test_flags_that_do_not_fit_are_refused(staff, search, settings, message):
    with pytest.raises(UsageError, match=message):
        search(staff("ticks"), **settings)


def test_an_injected_error_of_sqlite_is_not_taken_for_a_failing_disk(lab):
    body = """
        import sqlite3
        with sqlite3.connect("shop.db") as connection:
            connection.execute("create table orders (id)")
            connection.execute("insert into orders values (1)")
    """
    scenario = "services: {db: {kind: sqlite, path: shop.db}}\nfaults: {type: reset, service: db}"
    assert checks(lab.one(one_node(lab, body) + scenario)) == ["completes"]


def test_a_subgraph_that_a_node_gathers_leaves_a_correct_agent_proved(lab, search):
    lab.write(
        "gathers.py",
        """
        import asyncio
        from langgraph.graph import START, StateGraph

        async def look(state):
            await asyncio.sleep(0.01)
            return state

        inner = StateGraph(dict).add_node(look).add_edge(START, "look").compile()

        async def both(state):
            return {"found": await asyncio.gather(*(inner.ainvoke({"n": n}) for n in (1, 2)))}

        graph = StateGraph(dict).add_node(both).add_edge(START, "both")
        """,
    )
    run, _ = search("graph: gathers.py:graph\n")
    assert {trial.verdict for trial in run.trials} == {"pass"}
