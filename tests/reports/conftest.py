"""Real runs, made once for all workers, and a browser to open their reports in."""

import fcntl
import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

import graphchaos_reports
from support import REPO, Project, require

MARKUP = "</svg><img src=x onerror=alert(1)> $\\bad{$ ]]> & *b* [l](x) `c` 注文"
AGENT = f"""
import os
from typing import TypedDict

import httpx
from langgraph.graph import START, StateGraph

MARKUP = {MARKUP!r}

class Order(TypedDict, total=False):
    amount: int

def charge(order):
    print("charging", MARKUP, flush=True)
    url = os.environ["PAYMENTS_URL"] + "/v1/charges"
    httpx.post(url, data={{"amount": 4200, "currency": "usd"}}).raise_for_status()
    return {{}}

def pack(order):
    return {{}}

def ask(order):
    body = {{"model": MARKUP, "messages": [{{"role": "user", "content": MARKUP}}]}}
    reply = httpx.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=body)
    if reply.is_error:
        raise ValueError(MARKUP + " \\x00\\x1b[31m\\ud800")
    return {{}}

checkout = StateGraph(Order).add_sequence([charge, pack]).add_edge(START, "charge")
assistant = StateGraph(Order).add_sequence([(MARKUP, ask), pack]).add_edge(START, MARKUP)
"""
CHECKOUT = {"graph": "agent.py:checkout", "input": {"amount": 4200}, "services": ["payments"]}
MODEL = {"script": [{"say": MARKUP}], "prices": {"*": {"input": 1000, "output": 1000}}}
ASSISTANT = {"graph": "agent.py:assistant", "input": {"amount": 1}, "services": {"openai": MODEL}}
KILL_LATER = [{"type": "kill", "at": "node:pack:start"}]
FAILING = {
    "late-kill": CHECKOUT | {"faults": KILL_LATER},
    "known": CHECKOUT
    | {"faults": KILL_LATER, "known_failures": {"exit": ["no_duplicate_effects"]}},
    "unfired": CHECKOUT
    | {"durability": "sync", "faults": [{"type": "kill", "at": "node:pack:start", "nth": 9}]},
    "no-such-point": CHECKOUT
    | {"durability": "exit", "faults": [{"type": "kill", "at": "checkpoint:1:after"}]},
    "replayed": ASSISTANT | {"faults": KILL_LATER},
    "markup": ASSISTANT
    | {
        "name": MARKUP,
        "durability": "sync",
        "faults": [{"type": "status", "service": "openai", "code": 503}],
    },
}
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@dataclass
class Saved:
    path: Path

    @property
    def results(self):
        return json.loads(self.read("results.json"))

    def read(self, name):
        return (self.path / name).read_text(encoding="utf-8")

    def trial(self, scenario, mode):
        """The trial of a scenario as it is written."""
        key = (scenario, mode, False)
        trials = self.results["trials"]
        return next(t for t in trials if (t["scenario"], t["durability"], t["baseline"]) == key)

    def render(self, results=None):
        if results is not None:
            (self.path / "results.json").write_text(json.dumps(results))
        graphchaos_reports.render(self.path)
        return self.read("report.html")


def run_once(tmp_path_factory, name, code, scenarios, *arguments):
    base = tmp_path_factory.getbasetemp()
    root = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / f"reports-{name}"
    root.mkdir(exist_ok=True)
    with (root / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (root / "done").exists():
            project = Project(root)
            project.write("agent.py", AGENT)
            for stem, scenario in scenarios.items():
                project.write(f"{stem}.yaml", json.dumps(scenario))
            ran = project.chaos(*arguments, "--out", "out", "--network", "direct")
            assert ran.code == code, ran.output
            (root / "done").touch()
    return Saved(root / "out")


@pytest.fixture(scope="session")
def passing(tmp_path_factory):
    scenario = REPO / "scenarios" / "rate_limit_all.yaml"
    return run_once(tmp_path_factory, "passing", 0, {}, "run", scenario, "--clock", "fast")


@pytest.fixture(scope="session")
def failing(tmp_path_factory):
    return run_once(tmp_path_factory, "failing", 1, FAILING, "run", ".")


@pytest.fixture(scope="session")
def exploration(tmp_path_factory):
    arguments = ("explore", "checkout.yaml", "--only", "kill")
    return run_once(tmp_path_factory, "exploration", 1, {"checkout": CHECKOUT}, *arguments)


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """A search of an agent with an approval, two effects and a retry."""
    arguments = ("explore", REPO / "scenarios" / "checkout.yaml", "--only", "kill,reset")
    return run_once(tmp_path_factory, "shop", 1, {}, *arguments)


@pytest.fixture
def markup():
    return MARKUP


@pytest.fixture
def copy_of(tmp_path):
    """A run that a test may change."""
    return lambda saved: Saved(shutil.copytree(saved.path, tmp_path / "run"))


# Not for the whole session: Playwright keeps an event loop running in this thread.
@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    require(program, "Chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=CHROMIUM_FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def visit(chromium):
    """Opens a report. Any console error, dialog or request for something else fails the test."""
    trouble, pages = [], []

    def open_report(saved, width=1280, scheme="light", scripts=True, at=""):
        url = (saved.path / "report.html").as_uri()
        size = {"width": width, "height": 800}
        page = chromium.new_page(viewport=size, color_scheme=scheme, java_script_enabled=scripts)
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", trouble.append)
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url == url or trouble.append(request.url))
        page.goto(url + at)
        pages.append(page)
        return page

    yield open_report
    for page in pages:
        page.close()
    assert trouble == []
