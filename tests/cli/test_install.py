"""The package as a user gets it: no checkout, no extras, nothing from this environment."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import REPO, require

pytestmark = pytest.mark.agent


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_runs_a_copy_of_the_main_scenario(tmp_path, source):
    uv = shutil.which("uv", path=str(Path(sys.executable).parent)) or shutil.which("uv")
    require(uv, "uv")
    if source == "wheel":
        run(uv, "build", "--quiet", "--wheel", "--out-dir", tmp_path, REPO, cwd=tmp_path)
        (package,) = tmp_path.glob("*.whl")
    else:
        require(shutil.which("git"), "git")
        require((REPO / ".git").exists(), "a git checkout")
        package = f"graphchaos @ git+{REPO.as_uri()}"
    run(uv, "venv", "--quiet", "--python", sys.executable, "venv", cwd=tmp_path)
    run(uv, "pip", "install", "--quiet", "--python", "venv/bin/python", package, cwd=tmp_path)

    chaos = tmp_path / "venv/bin/chaos"
    assert run(chaos.with_name("graphchaos"), "--version", cwd=tmp_path).startswith("graphchaos 0.")
    run(chaos, "init", "--examples", cwd=tmp_path)
    output = run(chaos, "run", "scenarios/rate_limit_all.yaml", "--out", "out", cwd=tmp_path)

    trials = json.loads((tmp_path / "out/results.json").read_text())["trials"]
    trips = [trial["breaker_trips"] for trial in trials if not trial["baseline"]]
    assert trips == [{"arxiv": 1, "news": 1, "wikipedia": 1}] * 3
    assert "out/report.html" in output and "<svg" in (tmp_path / "out/report.html").read_text()
