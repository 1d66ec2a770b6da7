"""The gate as CI meets it: real runs, exit codes and output."""

import os
import pty
import re
import subprocess
import sys
from contextlib import suppress

import pytest

import graphchaos
from graphchaos.formats.results import Finding, Run, Trial
from graphchaos.runs.folder import RunFolder
from support import REPO

pytestmark = pytest.mark.warm

CHECKOUT = """
    graph: checkout.py:keyed_builder
    services: [payments, mail]
    input: {order_id: A-17, amount: 4200}
    durability: sync
    faults: [{type: kill, at: "payments:applied"}]
"""
COLOUR = re.compile(r"\x1b\[[0-9;]*(3[0-9]|9[0-7])m")


def test_removing_the_idempotency_key_turns_the_gate_red(project, warm):
    agent = (REPO / "scenarios/agents/checkout.py").read_text()
    project.write("checkout.py", agent)
    scenario = project.write("checkout.yaml", CHECKOUT)
    baseline = warm.run(scenario, "old") / "baseline.json"
    assert project.chaos("compare", baseline, warm.run(scenario, "same")).code == 0

    project.write("checkout.py", agent.replace('"Idempotency-Key"', '"X-Order"'))
    step = project.write("step.md", "An earlier step.\n")
    ran = project.chaos(
        "run", scenario, "--baseline", baseline, env={"GITHUB_STEP_SUMMARY": str(step)}
    )
    assert ran.code == 1, ran.output
    assert "new: no_duplicate_effects (payments in charge)" in ran.output
    assert "\x1b" not in ran.output
    assert step.read_text().startswith("An earlier step.\n")
    assert "payments in charge" in step.read_text()

    step.write_text("")
    compared = project.chaos(
        "compare", baseline, ran.folder, env={"GITHUB_STEP_SUMMARY": str(step)}
    )
    assert step.read_text().startswith("## graphchaos: FAIL against the baseline")
    assert "payments in charge" in step.read_text()
    assert (compared.code, "payments in charge" in compared.output) == (1, True)


def test_an_old_failure_passes_the_gate_and_its_baseline_does_not_change(project, shop, warm):
    scenario = shop("shop.yaml", durability="[sync, exit]")
    first = warm.run(scenario, "first") / "baseline.json"
    second = warm.run(scenario, "second", baseline=first, jobs=1)
    assert first.read_bytes() == (second / "baseline.json").read_bytes()
    assert str(project.root) not in first.read_text()
    assert '"verdict": "fail"' in first.read_text()
    assert project.chaos("compare", first, second).code == 0


def on_a_terminal(*arguments, **variables):
    inherited = {k: v for k, v in os.environ.items() if k not in ("NO_COLOR", "FORCE_COLOR")}
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [sys.executable, "-m", "graphchaos", *arguments],
        env=inherited | {"TERM": "xterm-256color", "COLUMNS": "250"} | variables,
        stdin=subprocess.DEVNULL,
        stdout=theirs,
        stderr=theirs,
    ):
        os.close(theirs)
        output = b""
        with suppress(OSError), open(ours, "rb", buffering=0) as terminal:
            while chunk := terminal.read(4096):
                output += chunk
    return output.decode()


@pytest.fixture
def odd_names(tmp_path):
    """Two runs that differ by one finding, with markup and escape codes in their names."""
    finding = Finding(check="completes", message="", node="[/red]\x1b]0;title\x07")
    for name, findings in (("old", []), ("new", [finding])):
        verdict = "fail" if findings else "pass"
        trial = Trial(
            id="1",
            scenario="[blink]:smile:\x1b[2J",
            durability="sync",
            verdict=verdict,
            findings=findings,
        )
        folder = RunFolder(tmp_path / name)
        folder.save_run(Run(verdict=verdict, network="direct", trials=[trial]))
        folder.close()
    return tmp_path / "old", tmp_path / "new"


def test_a_terminal_gets_colour_and_names_stay_text(odd_names):
    output = on_a_terminal("compare", *odd_names)
    assert COLOUR.search(output)
    assert r"[blink]:smile:\x1b[2J" in output
    assert r"[/red]\x1b]0;title\x07" in output
    assert "\x1b[2J" not in output and "\x1b]0" not in output


def test_no_color_is_respected_on_a_terminal(odd_names):
    output = on_a_terminal("compare", *odd_names, NO_COLOR="1")
    assert "FAIL" in output
    assert "\x1b" not in output


def test_an_effect_whose_content_changed_is_a_note(project, shop, warm):
    scenario = shop("shop.yaml", "keyed")
    baseline = warm.run(scenario, "old") / "baseline.json"
    agent = project.root / "shop.py"
    agent.write_text(agent.read_text().replace("amount=42", "amount=4200"))
    compared = graphchaos.compare(baseline, warm.run(scenario, "new"))
    [change] = compared.changes
    assert (compared.verdict, change.kind) == ("pass", "note")
    assert (
        "(amount=42, " in change.message
        and "→ payments create charge (amount=4200, " in change.message
    )
