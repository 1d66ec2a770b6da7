"""Whatever the agent does, the result is bounded and explained."""

import psutil
import pytest

from graphchaos.formats import limits
from graphchaos.history.events import ProcessEnded
from support import checks, one_node, states

TOP = "import ctypes, signal, subprocess, urllib.request"


def failure(lab, body, more="timeout: 1s"):
    judged = lab.one(one_node(lab, body, top=TOP) + more)
    assert checks(judged) == ["completes"]
    return judged.trial.findings[0], judged


@pytest.mark.parametrize(
    "body",
    [
        "while True: pass",
        "signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())\nwhile True: pass",
        "ctypes.PyDLL(None).sleep(600)",  # Keeps the interpreter lock.
        "threading.Event().wait()",
    ],
)
def test_an_agent_that_never_ends_is_stopped_and_its_node_named(lab, body):
    finding, judged = failure(lab, body)
    assert finding.node == "work"
    assert judged.history.of(ProcessEnded)[0].code == -9


@pytest.mark.parametrize(
    ("body", "explained"),
    [
        ("os._exit(0)", "exited with code 0"),
        ("sys.exit(4)", "SystemExit: 4"),
        ("ctypes.string_at(0)", "SIGSEGV"),
    ],
)
def test_an_agent_that_dies_by_itself_has_not_completed(lab, body, explained):
    finding, _ = failure(lab, body, more="")
    assert explained in finding.message
    assert finding.node == "work"


def test_state_that_cannot_be_serialised_is_explained(lab):
    finding, _ = failure(lab, "return {'out': threading.Lock()}", more="")
    assert "serializable" in finding.message


def test_endless_output_is_cut_to_its_start_and_end(lab):
    _, judged = failure(
        lab, "print('first words')\nwhile True: print('more ' * 1000)", "timeout: 2s"
    )
    output = judged.history.of(ProcessEnded)[0].output
    assert output.startswith("first words") and "left out" in output
    assert len(output) < limits.SAVED_OUTPUT_BYTES + 100


def test_children_left_behind_are_killed(lab):
    judged = lab.one(
        one_node(lab, "return {'out': subprocess.Popen(['sleep', '600']).pid}", top=TOP)
    )
    pid = states(judged)[0]["out"]
    try:
        child = psutil.Process(pid)
        assert child.status() == psutil.STATUS_ZOMBIE or child.wait(10) is None
    except psutil.NoSuchProcess:
        assert not psutil.pid_exists(pid)


def test_a_thread_left_waiting_does_not_hold_up_the_end(lab):
    body = "threading.Thread(target=threading.Event().wait).start()"
    assert lab.one(one_node(lab, body)).trial.verdict == "pass"


def test_an_effect_sent_on_exit_is_counted(lab):
    body = """
        import atexit
        url = os.environ["PAYMENTS_URL"] + "/v1/charges"
        atexit.register(urllib.request.urlopen, url, b"amount=1&currency=usd")
    """
    judged = lab.one(one_node(lab, body, top=TOP) + "services: payments")
    assert judged.trial.effects == {"payments": 1}


def test_a_lock_held_across_a_request_does_not_deadlock_a_fan_out(lab):
    lab.write(
        "locked.py",
        """
        import os, threading, urllib.request
        from typing import TypedDict
        from langgraph.graph import START, StateGraph

        lock = threading.Lock()

        def ask(state):
            with lock:
                urllib.request.urlopen(os.environ["NEWS_URL"] + "/v2/everything?q=x").read()

        graph = StateGraph(TypedDict("State", {"n": int}))
        for name in "ab":
            graph.add_node(name, ask).add_edge(START, name)
        """,
    )
    trial = lab.one(
        'graph: locked.py:graph\nservices: news\nfaults: [{type: kill, at: "news:applied"}]'
    ).trial
    assert (trial.verdict, trial.requests) == ("pass", {"news": 3})


def test_a_flood_is_stopped_at_the_event_limit(lab, monkeypatch):
    monkeypatch.setattr(limits, "TRIAL_EVENTS", 300)
    body = """
        for _ in range(5000):
            urllib.request.urlopen(os.environ["NEWS_URL"] + "/v2/everything?q=x").read()
    """
    scenario = one_node(lab, body, top=TOP) + "services: news\n"
    trial = lab.one(scenario).trial
    assert trial.verdict == "inconclusive" and "limit of 300 events" in trial.reasons[0]
    assert checks(lab.one(scenario + "expect: {max_requests: {news: 10}}")) == ["max_requests"]


def test_a_body_over_the_limit_is_refused(lab, monkeypatch):
    monkeypatch.setattr(limits, "BODY_BYTES", 1000)
    body = "urllib.request.urlopen(os.environ['MAIL_URL'] + '/v3/mail/send', b'x' * 2000)"
    trial = lab.one(one_node(lab, body, top=TOP) + "services: mail").trial
    assert trial.verdict == "inconclusive" and "over the limit" in trial.reasons[0]


def test_a_background_retry_is_waited_for(lab):
    body = """
        def send():
            for _ in range(2):
                try:
                    url = os.environ["PAYMENTS_URL"] + "/v1/charges"
                    return urllib.request.urlopen(url, b"amount=1&currency=usd").read()
                except OSError:
                    time.sleep(10)
        threading.Thread(target=send).start()
    """
    fault = "faults: [{type: reset, service: payments, stage: applied, times: 1}]"
    judged = lab.one(one_node(lab, body, top=TOP) + f"services: payments\nclock: fast\n{fault}")
    assert checks(judged) == ["no_duplicate_effects"]


def test_a_computing_sibling_does_not_run_down_a_timeout(lab):
    lab.write(
        "busy.py",
        """
        import threading
        from langgraph.func import entrypoint, task

        done = threading.Event()

        @task
        def crunch():
            while not done.is_set():
                pass

        @task
        def quick():
            return "in time"

        @entrypoint()
        def graph(_):
            crunch()
            try:
                return quick().result(timeout=2)
            finally:
                done.set()
        """,
    )
    assert states(lab.one("graph: busy.py:graph")) == ["in time"]
