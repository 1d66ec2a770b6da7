"""Helpers for tests: a user's project on disk, and two ways to run its scenarios."""

import functools
import itertools
import json
import os
import shutil
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

import graphchaos_fakes
from graphchaos.history.events import TurnEnded
from graphchaos.runs.background import all_of
from graphchaos.runs.engine import Engine, Recorder
from graphchaos.runs.folder import RunFolder
from graphchaos.scenario import load_scenario
from graphchaos.scenario.model import SERVERS
from graphchaos.trial.runner import run_trial
from graphchaos_fakes import warm_up

REPO = Path(__file__).parent.parent
AGENTS = REPO / "tests" / "agents"
_KINDS = "Wikipedia Arxiv News Payments Mail Http OpenAI Anthropic Azure Gemini Tavily"
_KINDS += " Vertex Ollama Bedrock"
FAKES = {name.lower(): getattr(graphchaos_fakes, name) for name in _KINDS.split()}
MODES = ("sync", "async", "exit")


def require(present, what):
    """Skips on a developer's machine. CI installs everything, so there it fails."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


def require_toxiproxy():
    require(os.environ.get("TOXIPROXY_URL") or shutil.which("toxiproxy-server"), "Toxiproxy")


@dataclass
class Ran:
    code: int
    output: str  # stdout, then stderr
    folder: Path | None

    @functools.cached_property
    def results(self):
        return json.loads((self.folder / "results.json").read_text())

    @property
    def faulted(self):
        return [trial for trial in self.results["trials"] if not trial["baseline"]]


class Project:
    """Runs the real command line. Each `run` or `explore` costs several seconds."""

    def __init__(self, root):
        self.root = Path(root)
        self._numbers = itertools.count(1)

    def write(self, name, text):
        file = self.root / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(text).lstrip("\n"))
        return file

    def chaos(self, *arguments, env=None, timeout=600, verbose=True):
        """Most tests look for a detail. The transcripts hold what is printed by default."""
        arguments = [str(argument) for argument in arguments]
        arguments += ["-v"] * (verbose and arguments[0] in ("run", "explore", "report"))
        if arguments[0] in ("run", "explore", "verify") and "--out" not in arguments:
            arguments += ["--out", f"out-{next(self._numbers)}"]
        out = self.root / arguments[arguments.index("--out") + 1] if "--out" in arguments else None
        return Ran(*self._call(arguments, env, timeout), out)

    def _call(self, arguments, env, timeout):
        done = subprocess.run(
            [sys.executable, "-P", "-m", "graphchaos", *arguments],
            cwd=self.root,
            env=os.environ | (env or {}),
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        return done.returncode, done.stdout + done.stderr


class Lab(Project):
    """Runs real trials from warm templates, without a command line or a report."""

    def __init__(self, root, runner, shared, warnings):
        super().__init__(root)
        self.runner = runner
        self.shared = shared
        self.warnings = warnings
        warnings.clear()
        warm_up()

    def modes(self, scenario):
        """Mode → `Judged` (.trial, .history) for a scenario file or its text, as it is written."""
        if not isinstance(scenario, Path):
            scenario = self.write(f"scenario-{next(self._numbers)}.yaml", scenario)
        return self.runner.run(self._run(load_scenario(scenario)))

    def one(self, text, mode="sync"):
        """The `Judged` of one mode."""
        return self.modes(f"{textwrap.dedent(text)}\ndurability: {mode}\n")[mode]

    async def _run(self, scenario):
        for kind in {scenario.checkpointer, scenario.store}.intersection(SERVERS):
            await self.shared.databases.prepare(kind)
        network = self.shared.network
        record = functools.partial(run_trial, self.shared)
        folder = RunFolder(self.root / "chaos-runs" / str(next(self._numbers)))
        engine = Engine(Recorder(record, 3, network.name, network.takes_link_faults), folder, [])

        async def as_written(mode):
            if scenario.faults:
                return await engine.trial(scenario, mode, scenario.faults)
            return (await engine.baseline(scenario, mode))[0]

        try:
            judged = await all_of(map(as_written, scenario.modes))
            return dict(zip(scenario.modes, judged, strict=True))
        finally:
            await engine.forget()
            folder.close()


def checks(judged):
    """The names of the checks that a trial failed."""
    return sorted({finding.check for finding in judged.trial.findings})


def states(judged):
    """The state that each turn ended with."""
    return [ended.state for ended in judged.history.of(TurnEnded)]


def one_node(lab, body, *, top="", state="out: object"):
    """Writes an agent whose only node, `work`, has this body. Returns its `graph` line."""
    name = f"agent_{next(lab._numbers)}.py"
    kind = "async def" if "await " in body else "def"
    source = [
        "import asyncio, os, sys, threading, time\nfrom typing import TypedDict",
        "from langgraph.graph import START, StateGraph",
        textwrap.dedent(top),
        f"class State(TypedDict, total=False):\n    {state}",
        f"{kind} work(state):\n{textwrap.indent(textwrap.dedent(body).strip(), '    ')}",
        "graph = StateGraph(State).add_node(work).add_node('after', lambda _: {})",
        "graph.add_edge(START, 'work').add_edge('work', 'after')\n",
    ]
    lab.write(name, "\n".join(source))
    return f"graph: {name}:graph\n"


def not_shown(shown, output):
    """What a page of the manual shows and the output lacks. An ellipsis stands for anything."""
    flat = " ".join(output.split())
    parts = (part for line in shown.splitlines() for part in line.split("…"))
    return [part for part in parts if " ".join(part.split()) not in flat]
