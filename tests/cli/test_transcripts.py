"""All that a user reads by default. UPDATE_TRANSCRIPTS=1 writes the files anew."""

import json
import os
import re
from pathlib import Path

import pytest

from cli.refunds import KEYED, ROUTE, write_agent
from support import require_toxiproxy

TRANSCRIPTS = Path(__file__).parent / "transcripts"


def compare(project, name, *command):
    require_toxiproxy()
    ran = project.chaos(*command, verbose=False)
    text = re.sub(r"in [\d.]+ m?s\b", "in … s", ran.output.replace(f"{project.root}/", ""))
    # How many there are depends on LangGraph's checkpoints.
    text = re.sub(r"\d+ (trials|runs?|pass|fail|inconclusive)\b", r"… \1", text)
    text = f"$ chaos {' '.join(command)}\n{text}exit {ran.code}\n"
    if os.environ.get("UPDATE_TRANSCRIPTS"):
        (TRANSCRIPTS / f"{name}.txt").write_text(text)
    assert text == (TRANSCRIPTS / f"{name}.txt").read_text()


@pytest.mark.warm
def test_from_a_failure_through_a_question_to_a_pass(project):
    write_agent(project)
    compare(project, "failure", "explore")
    write_agent(project, KEYED)
    compare(project, "question", "explore")
    project.write("chaos.yaml", f"assume: {{{ROUTE}: keyed}}")
    compare(project, "verify", "verify", "out-1")
    compare(project, "pass", "explore")


@pytest.mark.warm
def test_an_agent_that_does_not_start(project):
    write_agent(project)
    project.write("agent.py", "import order_book\n" + (project.root / "agent.py").read_text())
    compare(project, "no-start", "explore")


def test_json_is_all_of_stdout_and_github_gets_the_line(project):
    write_agent(project)
    env = {"GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": str(project.root.parent)}
    ran = project.chaos("explore", "--only", "reset", "--json", env=env, verbose=False)
    said, end = json.JSONDecoder().raw_decode(ran.output)
    (finding,) = said["findings"]
    assert (said["verdict"], finding["file"], finding["line"]) == ("fail", "agent.py", 17)
    assert "has no idempotency key" in finding["cause"] and "refund-{order_id}" in finding["fix"]
    (annotation,) = (line for line in ran.output[end:].splitlines() if line.startswith("::"))
    assert annotation.startswith(f"::error file={project.root.name}/agent.py,line=17,title=POST ")


@pytest.mark.warm
def test_a_green_gate_prints_no_old_finding_and_notices_a_check_that_is_off(project):
    write_agent(project)
    search = "explore", "--only", "reset", "--durability", "sync"
    baseline = project.chaos(*search).folder / "baseline.json"
    green = project.chaos(*search, "--baseline", baseline, verbose=False)
    assert green.code == 0 and "Fix " not in green.output and "has 1 finding" in green.output
    project.write("chaos.yaml", "expect: {no_duplicate_effects: false}")
    red = project.chaos(*search, "--baseline", baseline, verbose=False)
    assert red.code == 1 and "no_duplicate_effects was turned off" in red.output
