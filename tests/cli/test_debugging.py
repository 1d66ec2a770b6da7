"""From a finding to its cause: the agent's output, the debugger, and a failure to commit."""

import asyncio
import functools
import json
import shutil
import subprocess
import sys

import pytest

from graphchaos.common.errors import HarnessError, UsageError
from graphchaos.history.redact import Redactor
from graphchaos.runs import debugging
from graphchaos.runs.engine import Recorder
from graphchaos.runs.options import Options
from graphchaos.scenario import build_scenario, load_scenario
from graphchaos.trial.run_resources import TrialSpec
from graphchaos.trial.runner import run_trial
from support import Project, one_node

pytestmark = pytest.mark.agent

AGENT = """
import logging, os, urllib.request
from typing import TypedDict
from langgraph.graph import START, StateGraph

VENDOR = "HUSH-in-the-code"

def charge(state):
    print("paying with", os.environ["SHOP_KEY"], "at \\x1b[2J", VENDOR)
    logging.warning("::error::about to pay")
    breakpoint()
    url, signed = os.environ["PAYMENTS_URL"], {"Authorization": "Bearer HUSH-in-the-code"}
    request = urllib.request.Request(url + "/v1/charges", b"amount=1&currency=usd", signed)
    urllib.request.urlopen(request)
    print("HUSH-in-the-code")

def notify():
    pass

graph = StateGraph(TypedDict("State", {"n": int})).add_node(charge).add_edge(START, "charge")
"""
SCENARIO = {
    "graph": "../shop/agent.py:graph",
    "input": {"n": 41},
    "env": {"SHOP_KEY": "HUSH-in-the-scenario"},
    "services": {
        "payments": {},
        "pager": {"kind": "function", "target": "../shop/agent.py:notify"},
        "db": {"kind": "sqlite", "path": "shop.db", "setup": "../shop/schema.sql"},
    },
    "durability": "exit",
}


@pytest.fixture(scope="module")
def explored(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("debugging"))
    project.write("shop/agent.py", AGENT)
    project.write("shop/schema.sql", "create table t (n);")
    project.write("chaos/shop.yaml", json.dumps(SCENARIO))
    ran = project.chaos("explore", "chaos/shop.yaml", "--only=kill", "--show-output")
    assert ran.code == 1, ran.output
    return project, ran, ran.results["explorations"][0]["causes"][0]["file"]


def test_output_is_shown_by_process_and_again_with_the_finding(explored):
    _, ran, _ = explored
    shown, _, finding = ran.output.partition("FAIL no_duplicate_effects")
    heading = "── shop under exit: kill at=payments:applied; process 1, killed\n"
    assert f"{heading}paying with [redacted] at \\x1b[2J [redacted]\nWARNING:root" in shown
    assert "[process 2] WARNING:root:::error::about to pay" in finding
    assert "HUSH" not in ran.output
    assert "Warning: shop/agent.py:10: breakpoint() stops only under --pdb." in ran.output


def test_a_finding_opens_with_the_users_code_and_no_secret_in_it(explored):
    _, ran, _ = explored
    lines = ran.output.partition("FAIL no_duplicate_effects")[2].splitlines()
    assert lines[1] == "  After a kill, charge repeated a side effect on payments."
    assert "> 13 |     urllib.request.urlopen(request)" in ran.output
    assert '{"Authorization": "[redacted]"}' in ran.output
    assert "◆ create charge on payments" in ran.output
    assert not [f for f in ran.folder.rglob("*") if f.is_file() and "HUSH" in f.read_text()]


def test_a_saved_failure_can_be_committed_as_it_is(explored, tmp_path, monkeypatch):
    project, ran, file = explored
    assert f"chaos run out-1/{file}\n" in ran.output
    assert str(project.root) not in (ran.folder / file).read_text()
    clone = shutil.copytree(project.root, tmp_path / "clone")
    kept = Project(clone).write("tests/regressions/twice.yaml", (ran.folder / file).read_text())
    monkeypatch.chdir(project.root)
    (clone / ".git").mkdir()
    for scenario in map(load_scenario, (kept, clone / "out-1" / file)):
        assert scenario.graph == f"{clone}/shop/agent.py:graph"
        assert scenario.root == f"{clone}/shop"
        assert scenario.services["pager"].target == f"{clone}/shop/agent.py:notify"
        assert scenario.services["db"].setup == f"{clone}/shop/schema.sql"
        assert scenario.env == SCENARIO["env"]

    stray = Project(tmp_path).write("stray.yaml", kept.read_text())
    assert load_scenario(stray).root == f"{project.root}/shop"
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match=r"stray.yaml:\d+: .* neither in a folder above"):
        load_scenario(stray)


def test_pdb_stops_in_each_process_of_a_replay(explored):
    project, _, file = explored
    command = [sys.executable, "-m", "graphchaos", "run", f"out-1/{file}", "--pdb"]
    done = subprocess.run(
        [*command, "--isolation=fork"],
        input="c\np state['n'] + 1\nc\n",
        cwd=project.root,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 1, done.stdout + done.stderr
    baseline, first, second = done.stdout.split("── ")[1:]
    assert "no faults; process 1" in baseline
    assert "about to pay" in first.partition("(Pdb)")[0]
    assert "(Pdb) p state['n'] + 1\n42\n" in first
    assert "kill at=payments:applied; process 2" in second
    assert "happens twice" in second
    assert "stops only under" not in second


class Typist:
    def __init__(self, *lines):
        self.lines, self.seen = list(lines), ""

    def show(self, text):
        self.seen += text

    async def read_line(self):
        await asyncio.sleep(0.05)  # Longer than the scenario's timeout.
        return self.lines.pop(0) + "\n"


def debug(lab, body, typist):
    scenario = load_scenario(lab.write("s.yaml", one_node(lab, body) + "timeout: 20ms"))
    recorder = Recorder(functools.partial(run_trial, lab.shared), 1, "direct", False)
    recorder = debugging.watched(recorder, Options(pdb=True), typist, lambda _: Redactor())
    return lab.runner.run(recorder.record(TrialSpec(scenario, "sync"))).history


def test_an_async_node_is_stepped_through_with_no_deadline(lab):
    typist = Typist("until 11", "!n = 7", "c")
    body = "import pdb; pdb.set_trace()\nn = 1\nn += 1\nawait asyncio.sleep(0)\nreturn {'out': n}"
    history = debug(lab, body, typist)
    assert [event.state for event in history if event.type == "turn_ended"] == [{"out": 7}]


def test_an_error_opens_at_the_users_line_and_quitting_blames_nobody(lab):
    typist = Typist("p text", "q")
    with pytest.raises(HarnessError, match="the debugger was quit"):
        debug(lab, "import json\ntext = 'not' + 'json'\njson.loads(text)", typist)
    for text in ("The graph raised", "-> json.loads(text)", "'notjson'"):
        assert text in typist.seen


def test_pdb_refuses_what_it_cannot_stop():
    with pytest.raises(UsageError, match="one trial at a time"):
        Options(pdb=True, jobs=2)
    with pytest.raises(UsageError, match="is a command"):
        Options(pdb=True).applied_to(build_scenario({"command": {"run": "serve"}}))
