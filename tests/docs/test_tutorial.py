"""Follows docs/tutorial.md to the letter, in a shell."""

import os
import re
import subprocess
import sys
from pathlib import Path

from support import REPO, not_shown

PAGE = (REPO / "docs/tutorial.md").read_text()


def shell(project, commands):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return subprocess.run(
        ["sh", "-ec", commands],
        cwd=project.root,
        env=os.environ | {"PATH": path},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def test_from_a_double_charge_to_a_green_gate(project):
    assert shell(project, "git init").returncode == 0
    agent, codes, passed = project.root / "app.py", [], []
    for kind, text in re.findall(r"^```(\w+)\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL):
        if kind == "python":
            agent.write_text(text)
        elif kind == "diff":
            before = re.sub(r"(?m)^(\+.*\n| )", "", text)
            agent.write_text(agent.read_text().replace(before, re.sub(r"(?m)^.", "", text)))
        elif kind == "sh":
            done = shell(project, text)
            codes.append(done.returncode)
            passed += text.splitlines() if done.returncode == 0 else []
        elif kind == "text":
            assert not_shown(text, done.stdout) == [], done.stdout
        else:
            gate = re.findall(r"- run: (chaos .*)", text)
    assert codes == [1, 0, 0, 0]
    assert gate and set(gate) <= set(passed)
    untracked = shell(project, "git status --porcelain").stdout
    assert "chaos/" in untracked and "chaos-runs" not in untracked
