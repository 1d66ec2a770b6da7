"""Files that the release 5c9599b wrote. Never edit or regenerate them."""

import shutil
from pathlib import Path

import pytest

import graphchaos
from graphchaos.history import events

pytestmark = pytest.mark.warm

SAVED = Path(__file__).parent / "5c9599b"


@pytest.fixture
def saved(project):
    shutil.copytree(SAVED, project.root, dirs_exist_ok=True)
    return project


def test_the_run_opens_with_every_history_and_renders(saved):
    result = graphchaos.load_run(SAVED / "run")
    assert result.exit_code == 1
    for trial in (each for each in result.trials if not each.same_as):
        assert result.history(trial).of(events.Effect)
    ran = saved.chaos("report", "run", "--out", "again")
    assert ran.code == 1, ran.output
    assert "charge can run twice" in (ran.folder / "report.html").read_text()


def test_its_saved_failure_still_fails(saved):
    [failure] = (saved.root / "run/failures").iterdir()
    ran = saved.chaos("run", failure)
    assert (ran.code, "no_duplicate_effects" in ran.output) == (1, True), ran.output


@pytest.mark.parametrize(
    ("scenario", "baseline"),
    [
        ("keyed.yaml", "keyed-baseline.json"),
        ("guessed/scenarios/tickets.yaml", "tickets-baseline.json"),
    ],
)
def test_its_baseline_passes_an_unchanged_correct_agent(saved, scenario, baseline):
    ran = saved.chaos("explore", scenario, "--baseline", baseline)
    assert ran.code == 0, ran.output
