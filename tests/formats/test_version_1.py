"""Files that version 1 wrote. Never edit or regenerate v1/: add a folder for each new format."""

import dataclasses
import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

import graphchaos
from graphchaos.history import events
from graphchaos.runs.engine import trial_id
from graphchaos.runs.folder import RunFolder, read_run
from support import REPO

pytestmark = pytest.mark.warm

V1 = Path(__file__).parent / "v1"


def test_the_scenario_loads_and_its_trials_keep_their_ids():
    scenario = graphchaos.load_scenario(V1 / "shop.yaml")
    written = [t.id for t in graphchaos.load_run(V1 / "baseline.json").trials if not t.explored]
    assert {trial_id("shop", "exit", faults) for faults in ((), scenario.faults)} == set(written)
    [failure] = (V1 / "run/failures").iterdir()
    assert "kill" in [fault.type for fault in graphchaos.load_scenario(failure).faults]


def test_the_run_opens_with_its_histories():
    result = graphchaos.load_run(V1 / "run")
    [cause] = result.explorations[0].causes
    assert (result.exit_code, cause.finding.cause) == (
        1,
        ("no_duplicate_effects", "payments", "charge"),
    )
    for trial in result.trials:
        assert len(result.history(trial).of(events.Effect)) == trial.effects["payments"]


def test_the_baseline_still_gates():
    same = graphchaos.compare(V1 / "baseline.json", V1 / "run")
    assert (same.verdict, same.changes) == ("pass", [])


def test_the_run_renders(project):
    ran = project.chaos("report", V1 / "run", "--out", "again")
    assert ran.code == 1, ran.output
    assert "charge can run twice" in (ran.folder / "report.html").read_text()
    cases = list(ElementTree.parse(ran.folder / "junit.xml").iter("testcase"))
    assert len(cases) == len(read_run(V1 / "run").trials)


@pytest.mark.parametrize("name", ["run/results.json", "baseline.json"])
def test_a_newer_format_is_refused(project, name):
    newer = project.write(
        "newer.json", json.dumps(json.loads((V1 / name).read_text()) | {"format": 2})
    )
    ran = project.chaos("compare", newer, V1 / "run")
    assert (ran.code, "newer.json: format 2 is newer" in ran.output) == (2, True)


def test_a_newer_format_is_refused_whatever_it_holds_and_is_not_overwritten(project):
    newer = project.write("out/results.json", '{"format": 2, "attempts": []}')
    with pytest.raises(graphchaos.UsageError, match="format 2 is newer"):
        graphchaos.load_run(newer)
    with pytest.raises(graphchaos.UsageError, match="left alone"):
        RunFolder(newer.parent)


def test_a_newer_scenario_is_refused(project):
    shutil.copy(V1 / "shop.py", project.root)
    text = (V1 / "shop.yaml").read_text().replace("version: 1", "version: 2")
    with pytest.raises(graphchaos.UsageError, match=r"shop\.yaml:1: .*Upgrade"):
        graphchaos.load_scenario(project.write("shop.yaml", text))


def test_the_manual_names_every_saved_field():
    from graphchaos.formats import results

    manual = (REPO / "docs/run-folder.md").read_text()
    records = [each for each in vars(results).values() if hasattr(each, "model_fields")]
    names = {
        name
        for each in records
        if each.__module__ == results.__name__
        for name in each.model_fields
    }
    names |= events.EVENT_TYPES.keys()
    names |= {f.name for kind in events.EVENT_TYPES.values() for f in dataclasses.fields(kind)}
    assert {name for name in names if f"`{name}`" not in manual} == set()
