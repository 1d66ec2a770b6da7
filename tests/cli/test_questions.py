"""Questions, `chaos.yaml`, and judging a saved run again."""

import json
import os
import pty
import shutil
import subprocess
import sys

import pytest

import graphchaos
from graphchaos.runs import judging_again
from graphchaos.runs.folder import read_run

pytestmark = pytest.mark.warm

AGENT = """
import os, httpx
from langgraph.graph import START, StateGraph

def refund(state):
    key = {"Idempotency-Key": state["order"]}
    httpx.post("https://shop.example/refunds", json=state, headers=key).raise_for_status()

def trace(state):
    print("done", file=open(os.environ.get("TRACE", "trace.jsonl"), "a"))

graph = StateGraph(dict).add_sequence([refund, trace]).add_edge(START, "refund").compile()
"""
SCENARIO = """
graph: agent.py:graph
input: {order: A-17}
durability: sync
explore: kill
services:
  shop: {kind: http, hosts: shop.example, routes: {path: /refunds, effect: guessed}}
"""
GUESSES = {"POST shop.example/refunds": "keyed", "trace.jsonl": "harmless"}


@pytest.fixture
def shop(project):
    project.write("agent.py", AGENT)
    project.write("s.yaml", SCENARIO)
    return project


def guesses(ran):
    return {each["subject"]: each["guess"] for each in ran.results["questions"]}


def test_the_ready_file_settles_a_saved_run_with_no_agent(shop):
    ran = shop.chaos("explore", "s.yaml")
    assert (ran.code, guesses(ran)) == (3, GUESSES), ran.output
    assert "QUESTION  POST shop.example/refunds" in ran.output and "agent.py:6" in ran.output
    assert "shop.example/refunds" in (ran.folder / "report.html").read_text()
    (shop.root / "agent.py").unlink()

    shutil.copy(ran.folder / "chaos.yaml", shop.root)
    passed = shop.chaos("report", ran.folder, "--out", "passed")
    assert (passed.code, guesses(passed)) == (0, {}), passed.output

    shop.write("chaos.yaml", "assume: {'*': once}")
    failed = shop.chaos("report", ran.folder, "--out", "failed")
    assert (failed.code, "no_duplicate_effects" in failed.output) == (1, True), failed.output


def test_a_saved_run_is_judged_as_it_was(shop):
    shop.write("chaos.yaml", "assume: {'POST */refunds': once}")
    ran = shop.chaos("explore", "s.yaml", "--all")
    (shop.root / "agent.py").unlink()
    run = read_run(ran.folder)
    judge = judging_again._Judge(run.scenarios[0], ran.folder, None)
    saved = [trial for trial in run.trials if trial.history and not trial.same_as]
    assert {trial.verdict for trial in saved} == {"pass", "fail", "inconclusive"}
    assert [judge.judged(trial) for trial in saved] == saved


def test_a_terminal_is_asked_and_its_answers_are_saved_beside_the_others(shop):
    shop.write("chaos.yaml", "# Ours.\nassume:\n  trace.jsonl: harmless  # A debug log.\n")
    ours, theirs = pty.openpty()
    with open(ours, "r+b", buffering=0) as terminal:
        terminal.write(b"keyed\n")
        command = [sys.executable, "-m", "graphchaos", "explore", "s.yaml", "--out=out"]
        with subprocess.Popen(command, cwd=shop.root, stdin=theirs, stdout=theirs) as chaos:
            os.close(theirs)
            with pytest.raises(OSError, match="Input/output"):  # That is how a terminal ends.
                while terminal.read(4096):
                    pass
    assert chaos.returncode == 0
    saved = (shop.root / "chaos.yaml").read_text()
    assert "# A debug log." in saved and "POST shop.example/refunds: keyed" in saved
    assert graphchaos.load_run(shop.root / "out").verdict == "pass"


def test_with_no_scenario_what_the_file_states_is_taken(shop):
    stated = {"assume": GUESSES | {"GET old.example/*": "once"}, "input": {"order": "MINE-1"}}
    shop.write("chaos.yaml", json.dumps(stated))
    ran = shop.chaos("explore", "--only", "kill", "--durability", "sync")
    assert ran.code == 0, ran.output
    assert "MINE-1" in (ran.folder / ran.faulted[0]["history"]).read_text()
    assert "'GET old.example/*', which matches nothing" in " ".join(ran.results["warnings"])


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("assume:\n  a.log: once\n  b.log: harmles\n", "chaos.yaml:3: "),
        ("env: {}\nasume: {}\n", "chaos.yaml:2: "),
        ("assume:\n  */search: harmless\n", "chaos.yaml:2"),
    ],
)
def test_a_mistake_in_the_file_names_its_line(shop, text, told):
    shop.write("chaos.yaml", text)
    ran = shop.chaos("validate", "s.yaml")
    assert (ran.code, told in ran.output) == (2, True), ran.output


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffassume:\r\n  post https://shop.example/refunds:  Keyed\r\n",
        "# Nothing yet.\n",
        "assume:\n",
    ],
)
def test_the_file_is_read_as_people_type_it(shop, text):
    (shop.root / "chaos.yaml").write_bytes(text.encode())
    wanted = {"POST shop.example/refunds": "keyed"} if "post" in text else {}
    assert graphchaos.load_scenario(shop.root / "s.yaml").assume == wanted
