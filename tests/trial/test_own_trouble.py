"""When our hooks or our scheduler go wrong, the trial is inconclusive. The agents break them."""

import pytest

from support import checks, one_node

OURS = """
from langgraph.pregel import _retry, _runner
import queue
SCHEDULER = queue.SimpleQueue.scheduler
WRITES = SCHEDULER.writes
"""
UNHOOK = """
def unhook(name, only):
    ours, theirs = getattr(_runner, name), getattr(_retry, name)
    choose = lambda task: theirs if task.name == only else ours
    setattr(_runner, name, lambda task, *args, **kwargs: choose(task)(task, *args, **kwargs))

for name in ("run_with_retry", "arun_with_retry"):
    unhook(name, %r)
inner = StateGraph(dict).add_node("hidden", lambda state: {}).add_edge(START, "hidden").compile()
"""
FAST = "clock: fast\n"
both = pytest.mark.parametrize("invoke", ["sync", "async"])


def reason(judged):
    assert (judged.trial.verdict, judged.trial.findings) == ("inconclusive", [])
    return judged.trial.reasons[0]


@both
@pytest.mark.parametrize("node", ["after", "hidden"])
def test_a_task_that_we_did_not_see_is_no_pass(lab, invoke, node):
    agent = one_node(lab, "inner.invoke({})", top=OURS + UNHOOK % node)
    assert f"ran {node} where graphchaos cannot see" in reason(
        lab.one(f"{agent}invoke: {invoke}", "exit")
    )


@both
@pytest.mark.parametrize(
    ("breakage", "held"),
    [
        ("WRITES.start_next = lambda: False", "the write writes:work"),
        ("SCHEDULER.frozen = True", "the start of a task"),
        ("SCHEDULER.frozen = True; SCHEDULER.wake_sleeper = int; time.sleep(0.01)", "whose sleep"),
    ],
)
def test_a_stall_of_ours_is_not_the_agents_hang(lab, invoke, breakage, held):
    agent = one_node(lab, breakage, top=OURS)
    assert held in reason(lab.one(f"{agent}invoke: {invoke}\ntimeout: 1s"))


@both
def test_a_write_that_waits_for_one_queued_behind_it_is_our_stall(lab, invoke):
    body = """
        queued = WRITES._queued
        def start_the_newest():
            checkpoints = [future for future in queued if queued[future].is_checkpoint]
            if WRITES._running or len(checkpoints) < 2:
                return False
            write = WRITES._running = queued.pop(checkpoints[-1])
            write.start()
            return True
        WRITES.start_next = start_the_newest
    """
    agent = one_node(lab, body, top=OURS)
    assert "the write" in reason(lab.one(f"{agent}invoke: {invoke}\ntimeout: 1s", "async"))


@both
def test_a_hang_still_fails_while_writes_are_kept_back_for_a_kill(lab, invoke):
    slow = one_node(
        lab,
        "urllib.request.urlopen(os.environ['NEWS_URL'] + '/v2/everything?q=x')",
        top="import urllib.request",
    )
    faults = '[{type: timeout, service: news}, {type: kill, at: "node:after:end", writes: lost}]'
    judged = lab.one(f"{slow}{FAST}invoke: {invoke}\nservices: news\nfaults: {faults}", "async")
    assert checks(judged) == ["completes"]


def test_a_saver_that_hangs_is_the_agents(lab):
    agent = one_node(
        lab,
        "SqliteSaver.put = lambda *args: threading.Event().wait()",
        top="from langgraph.checkpoint.sqlite import SqliteSaver",
    )
    assert checks(lab.one(f"{agent}timeout: 1s", "async")) == ["completes"]


def test_a_second_worker_that_waits_for_the_one_we_hold_has_not_hung(lab):
    body = """
        while os.path.exists(lease := os.environ["LEASE"]):
            time.sleep(1)
        open(lease, "w").close()
        urllib.request.urlopen(os.environ["NEWS_URL"] + "/v2/everything?q=x")
        os.remove(lease)
    """
    more = 'services: news\nenv: {LEASE: "${tmp}/lease"}\n'
    fault = 'faults: [{type: second_worker, at: "news:applied"}]'
    judged = lab.one(one_node(lab, body, top="import urllib.request") + FAST + more + fault)
    assert "holding back the agent at news:applied" in reason(judged)
