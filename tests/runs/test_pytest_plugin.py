"""pytest, run as a user would run it in a project of their own."""

import os
import subprocess
import sys
from xml.etree import ElementTree

CONFTEST = """
    import pytest
    from graphchaos.runs.publish import Renderer

    @pytest.fixture(autouse=True)
    def no_report(monkeypatch):
        monkeypatch.setattr(Renderer, "warm_up", lambda self: None)
        monkeypatch.setattr(Renderer, "render", lambda self, folder: None)
"""
TESTS = """
    import pytest

    @pytest.mark.asyncio
    async def test_async(chaos, tmp_path):
        result = await chaos.arun({"graph": "shop.py:keyed", "services": "payments"}, durability="sync")
        result.assert_passed()
        assert result.folder.is_relative_to(tmp_path)

    def test_sync(chaos):
        chaos.run("_unkeyed.chaos.yaml").assert_passed()
"""  # noqa: E501


def pytest_in(project, *arguments):
    plugins = ["-p", "graphchaos", "-p", "xdist", "-p", "asyncio"]
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST")}
    (project.root / "elsewhere").mkdir()
    project.write("pytest.ini", "[pytest]\naddopts = --strict-markers")
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *plugins, "--basetemp=tmp", "..", *arguments],
        cwd=project.root / "elsewhere",
        env=env | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    return done.returncode, done.stdout + done.stderr


def test_each_verdict_has_its_outcome_under_xdist(project, shop):
    project.write("conftest.py", CONFTEST)
    project.write("test_shop.py", TESTS)
    shop("_unkeyed.chaos.yaml")
    shop("fails.chaos.yaml")
    shop("known.chaos.yaml", more="known_failures: {all: no_duplicate_effects}")
    shop("unfired.chaos.yaml", "keyed", kill_at="node:refund:start")
    shop("point.chaos.yaml", "keyed", "[sync, exit]", kill_at="checkpoint:0:after")

    code, output = pytest_in(project, "-n2", "--junitxml=../junit.xml")
    outcomes = {}
    for case in ElementTree.parse(project.root / "junit.xml").iter("testcase"):
        name = f"{case.get('classname').partition('.')[0]} {case.get('name')}"
        outcomes[name] = "".join(f"{e.get('type', e.tag)}: {e.get('message')}" for e in case)
    expected = {
        "fails sync": ("failure", "twice (no_duplicate_effects)"),
        "known sync": ("pytest.xfail", "no_duplicate_effects"),
        "unfired sync": ("failure", "never fired"),
        "point sync": ("", ""),
        "point exit": ("pytest.skip", "exit has no such point"),
        "test_shop test_async": ("", ""),
        "test_shop test_sync": ("failure", "twice (no_duplicate_effects)"),
    }
    assert (code, outcomes.keys()) == (1, expected.keys()), output
    for name, (kind, words) in expected.items():
        assert (outcomes[name].partition(":")[0], words in outcomes[name]) == (kind, True), output


def test_a_scenario_has_a_test_for_each_mode_and_a_bad_one_is_a_collection_error(project, shop):
    shop("good.chaos.yml", durability="[sync, async, exit]")
    shop("plain.yaml")
    shop("bad.chaos.yaml", more="expct: {}")
    code, output = pytest_in(project, "--collect-only", "-q", "-m", "chaos")
    assert code == 2
    assert [line for line in output.splitlines() if "::" in line] == [
        f"good.chaos.yml::{mode}" for mode in ("sync", "async", "exit")
    ]
    assert "bad.chaos.yaml:5: expct: unknown key 'expct'. Did you mean 'expect'?" in output
    assert "Traceback" not in output


def test_an_unrelated_run_imports_nothing_heavy(project):
    project.write(
        "test_other.py",
        """
        import sys

        def test_modules():
            ours = {name for name in sys.modules if name.startswith("graphchaos")}
            assert ours == {"graphchaos", "graphchaos.pytest_plugin"}
            assert not {"pydantic", "langgraph", "pandas", "ruamel", "rich"} & sys.modules.keys()
        """,
    )
    code, output = pytest_in(project)
    assert code == 0, output
