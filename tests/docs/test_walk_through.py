"""Runs the commands and the YAML of the manual on projects that know nothing of us."""

import re
import shlex
import shutil

import pytest

from support import REPO, not_shown

pytestmark = pytest.mark.warm

PAGE = (REPO / "docs" / "your-agent.md").read_text()


def blocks(language, page=PAGE):
    return re.findall(rf"^```{language}\n(.*?)^```", page, re.MULTILINE | re.DOTALL)


def test_from_nothing_to_a_found_duplicate_with_no_file_changed(lab, project):
    shutil.copytree(REPO / "examples/helpdesk", lab.root, dirs_exist_ok=True)
    lab.write(".env", "CRM_TOKEN=HUSH-a-real-key\nLANGSMITH_TRACING=true\n")
    files = [file for file in lab.root.rglob("*") if file.is_file()]
    before = [file.read_bytes() for file in files]
    init = shlex.split(blocks("sh")[0])[1:]
    edited, with_a_function = blocks("yaml")[:2]

    ran = project.chaos("explore", "--only", "kill", "--durability", "sync")
    assert ran.code == 1, ran.output
    # The README shows the whole search, so its counts are others.
    [shown] = blocks("console", (REPO / "README.md").read_text())
    shown = re.sub(r"\$ .*|, or the reply .*|, async, exit|FAIL  \d.*|chaos-runs", "…", shown)
    assert not_shown(shown, ran.output) == [], ran.output
    assert {f["check"] for t in ran.faulted for f in t["findings"]} == {"no_duplicate_effects"}
    assert (ran.results["problems"], ran.results["worked_out"]) == ([], ["scenarios/support.yaml"])
    assert "POST /tickets on crm is an effect" in (ran.folder / "report.html").read_text()
    assert lab.modes(ran.folder / "scenarios/support.yaml")["sync"].trial.verdict == "pass"
    [failure] = ran.folder.glob("failures/*.yaml")
    [replayed] = lab.modes(failure).values()
    assert replayed.trial.effects["crm"] == 2

    assert project.chaos(*init).code == 0
    written = (lab.root / "chaos/support.yaml").read_text()
    assert "HUSH" not in written
    # The page's scenario is that one, with two lines edited.
    assert len([line for line in edited.splitlines() if line not in written.splitlines()]) == 2
    lab.write("chaos/support.yaml", edited)
    audited = lab.modes(lab.write("chaos/audit.yaml", with_a_function))["sync"]
    assert [finding.service for finding in audited.trial.findings] == ["audit"]
    assert [file.read_bytes() for file in files] == before


def test_from_nothing_to_a_row_that_is_written_twice(project):
    page = (REPO / "docs" / "data.md").read_text()
    project.write("books.py", blocks("python", page)[0])
    ran = project.chaos(*shlex.split(blocks("sh", page)[0])[1:])
    assert ran.code == 1, ran.output
    assert not_shown(blocks("text", page)[0], ran.output) == [], ran.output
    assert not (project.root / "shop.db").exists()
