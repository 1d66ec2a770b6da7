"""An app, a function or a script, with no checkpointer and no resume of ours."""

import shutil

import pytest

from graphchaos.common.errors import UsageError
from graphchaos.history.events import NodeStarted, TurnCancelled, TurnStarted
from support import AGENTS, checks, states

KILL = "faults: {type: kill, at: 'payments:applied'}"
JOB = """
    import os, sys, httpx
    from langgraph.graph import START, StateGraph
    def charge(state):
        url = os.environ["PAYMENTS_URL"] + "/v1/charges"
        httpx.post(url, data={"amount": state["amount"], "currency": "usd"}).raise_for_status()
    graph = StateGraph(dict).add_node(charge).add_edge(START, "charge").compile()
    def handle(amount):
        graph.invoke({"amount": amount})
        return {"charged": amount}
    if __name__ == "__main__":
        handle(int(sys.argv[1]) + int(input("Tip? ")))
"""


@pytest.fixture
def send(lab):
    shutil.copy(AGENTS / "orders_app.py", lab.root)

    def run(path, rest="", more=""):
        first = f"{{method: POST, path: {path}, json: {{event_id: E-1}}}}"
        head = "entry: orders_app.py:app\nservices: [payments]\nclock: fast"
        return lab.modes(f"{head}\ninputs: [{first}, {more}]\n{rest}")["own"]

    return run


def test_a_graph_that_the_lifespan_builds_gets_its_points(send):
    judged = send("/keyed", "faults: {type: kill, at: 'node:charge:end'}")
    assert (judged.trial.verdict, judged.trial.effects) == ("pass", {"payments": 1})
    assert [start.how for start in judged.history.of(TurnStarted)] == ["input", "again"]
    nodes = [start.node for start in judged.history.of(NodeStarted)]
    assert nodes == ["keyed()", "quote", "charge"] * 2


@pytest.mark.parametrize(("path", "node"), [("/unkeyed", "charge"), ("/outside", "outside()")])
def test_a_request_with_no_reply_is_sent_again_and_charges_again(send, path, node):
    [finding] = send(path, KILL).trial.findings
    assert (finding.check, finding.node) == ("no_duplicate_effects", node)
    assert f"POST {path} had no reply when the process died" in finding.message


@pytest.mark.parametrize("path", ["/background", "/task"])
def test_work_that_was_accepted_is_not_sent_again_and_is_lost(send, path):
    assert send(path).trial.effects == {"payments": 1}
    judged = send(path, "faults: {type: kill, at: 'node:charge:start'}")
    assert checks(judged) == ["no_lost_effects"]
    assert len(judged.history.of(TurnStarted)) == 1


def test_a_500_is_sent_again(send):
    judged = send("/keyed", "faults: {type: status, service: payments, code: 503, times: 1}")
    assert (judged.trial.verdict, judged.trial.requests["payments"]) == ("pass", 2)


def test_a_request_takes_values_from_an_earlier_reply(send):
    receipt = "{method: GET, path: '/receipts/${reply.receipt.id}'}"
    judged = send("/keyed", "headers: {X-User: ada}", receipt)
    assert states(judged)[-1] == {"id": "R-E-1", "for": "ada"}


def test_a_streamed_reply_is_read_to_its_end(send):
    assert states(send("/stream")) == [[{"node": "quote"}, {"node": "charge"}]]


def test_a_client_that_leaves_a_stream_stops_its_graph_and_asks_again(send):
    judged = send("/stream", "faults: {type: cancel, at: 'node:quote:end'}")
    assert len(judged.history.of(TurnCancelled)) == 1
    assert judged.trial.node_runs == {"stream()": 2, "quote": 2, "charge": 1}


@pytest.mark.parametrize(
    ("path", "doubled"),
    [
        ("/unkeyed", ["at_once", "after_end", "after_restart"]),
        ("/remembered", ["at_once", "after_restart"]),
        ("/claimed", []),
        ("/keyed", []),
    ],
)
def test_a_second_delivery_is_harmless_only_if_its_id_is_claimed_on_disk(send, path, doubled):
    for when in ("at_once", "after_end", "after_restart"):
        judged = send(path, f"faults: {{type: redeliver, when: {when}}}")
        assert checks(judged) == ["no_duplicate_effects"] * (when in doubled), when
        assert judged.trial.verdict != "inconclusive", judged.trial.reasons


@pytest.mark.parametrize(
    "entry", ["job.py:handle\ninput: {amount: 7}", 'job.py\ninput: {args: ["5"], stdin: "2\\n"}']
)
def test_a_function_or_a_script_is_run_again_after_a_kill(lab, entry):
    lab.write("job.py", JOB)
    [finding] = lab.modes(f"entry: {entry}\nservices: [payments]\n{KILL}")["own"].trial.findings
    assert (finding.check, finding.node) == ("no_duplicate_effects", "charge")
    assert "amount=7" in finding.message


def test_a_script_that_waits_for_a_terminal_is_no_pass(lab):
    lab.write("job.py", JOB)
    trial = lab.modes('entry: job.py\ninput: {args: ["5"]}\nservices: [payments]')["own"].trial
    assert trial.verdict != "pass"
    assert "stdin" in " ".join(trial.reasons)


def test_an_app_that_does_not_start_names_its_line(lab):
    source = """
        from contextlib import asynccontextmanager
        from fastapi import FastAPI
        @asynccontextmanager
        async def lifespan(app):
            raise RuntimeError("no licence")
            yield
        app = FastAPI(lifespan=lifespan)
    """
    lab.write("app.py", source)
    with pytest.raises(UsageError, match=r"(?s)app\.py.*5.*no licence"):
        lab.modes("entry: app.py:app\ninput: {method: GET, path: /}")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("input: {method: GET, path: orders}", "should start with /"),
        ("input: {method: POST, path: /, json: {}, body: x}", "not both"),
        ("input: {method: GET, path: /}\ncheckpointer: sqlite", "checkpointer"),
        ("input: {method: GET, path: /}\ngraph: app.py:app", "'entry'"),
    ],
)
def test_a_key_that_has_no_meaning_for_an_entry_is_refused(lab, keys, message):
    lab.write("app.py", "app = None")
    with pytest.raises(UsageError, match=message):
        lab.modes(f"entry: app.py:app\n{keys}")


@pytest.mark.parametrize(
    ("kept", "found"),
    [
        ("reply, 1", []),
        ("json.dumps({'text': reply}), 1", []),
        ("'Nothing was found today.' if failed else reply, 1", ["no_changed_effects"]),
        ("reply, 0 if failed else 1", ["no_changed_effects"]),
    ],
)
def test_a_row_may_keep_the_apology_that_the_caller_got(lab, kept, found):
    lab.write(
        "chat.py",
        f"""
        import json, os, sqlite3, httpx
        from langgraph.graph import START, StateGraph
        def answer(state):
            failed = httpx.get(os.environ["SHOP_URL"] + "/stock").is_error
            reply = "Désolé, the shop is closed." if failed else "We have three in stock."
            with sqlite3.connect("chat.db") as db:
                db.execute("insert into said values (?, ?)", [{kept}])
            return {{"reply": reply}}
        graph = StateGraph(dict).add_node(answer).add_edge(START, "answer").compile()
        def handle():
            return graph.invoke({{}})
        """,
    )
    scenario = """
        entry: chat.py:handle
        services:
          shop: {kind: http, routes: [{path: /stock, json: {}}]}
          db: {kind: sqlite, path: chat.db, sql: "create table said (text, credits)"}
        faults: {type: status, service: shop, code: 503}
    """
    judged = lab.modes(scenario)["own"]
    assert (checks(judged), judged.trial.verdict) == (found, "fail" if found else "pass")


def test_work_that_is_begun_again_under_a_new_id_is_doubled_and_not_lost(lab):
    lab.write(
        "runs.py",
        """
        import sqlite3, uuid
        from langgraph.graph import START, StateGraph
        def run(sql, *values):
            with sqlite3.connect("runs.db") as db:
                db.execute(sql, values)
        def work(state):
            for name in ("plan", "act", "check"):
                run("insert into steps values (?, ?)", state["id"], name)
        graph = StateGraph(dict).add_node(work).add_edge(START, "work").compile()
        def handle():
            run("insert into runs values (?, 'new')", id := uuid.uuid4().hex)
            graph.invoke({"id": id})
            run("update runs set state = 'finished' where id = ?", id)
        """,
    )
    scenario = """
        entry: runs.py:handle
        services:
          db:
            kind: sqlite
            path: runs.db
            sql: ["create table runs (id primary key, state)", "create table steps (run, name)"]
        faults: {type: kill, at: "db:applied", nth: 3}
    """
    assert set(checks(lab.modes(scenario)["own"])) == {"no_duplicate_effects"}
