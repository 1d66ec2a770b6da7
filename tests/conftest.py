import asyncio
import gc
import json
import os
import socket
import textwrap
import threading
from contextlib import AsyncExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from hypothesis import settings

from graphchaos.trial.run_resources import open_run_resources
from support import Lab, Project
from warm_command import WarmProject

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")

TOOLS = Path(__file__).parent.parent / ".tools"
os.environ["PATH"] = f"{TOOLS}{os.pathsep}{os.environ['PATH']}"
# A test's run must not write to the summary of the job that runs the tests.
os.environ.pop("GITHUB_STEP_SUMMARY", None)
os.environ.pop("GITHUB_ACTIONS", None)

# The browser's tests look at the reports of real runs.
_SAVED_RUNS = {"passing", "failing", "exploration", "shop", "visit"}
_STARTS_AGENTS = {"project", "shared_resources", *_SAVED_RUNS}


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The tests' imports make millions of objects, which each later collection would walk."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if _STARTS_AGENTS.intersection(item.fixturenames):
            item.add_marker("agent")


@pytest.fixture
def project(tmp_path, request):
    if request.node.get_closest_marker("warm"):
        return WarmProject(tmp_path, *request.getfixturevalue("shared_resources"))
    return Project(tmp_path)


class Warnings(list):
    """Those of the shared resources. The run that has them now hears each as it comes."""

    listener = None

    def append(self, warning):
        super().append(warning)
        if self.listener:
            self.listener(warning)


@pytest.fixture(scope="session")
def shared_resources():
    """Warm templates and one Toxiproxy for all tests, so that a trial costs a tenth of a second."""
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        stack, warnings = AsyncExitStack(), Warnings()
        opening = open_run_resources([], network="auto", isolation="fork", warn=warnings.append)
        shared = runner.run(stack.enter_async_context(opening))
        shared.copies.discard_spares = lambda: None  # The next test can use them.
        yield runner, shared, warnings
        runner.run(stack.aclose())


@pytest.fixture
def lab(shared_resources, tmp_path):
    return Lab(tmp_path, *shared_resources)


_AGENT = """
from typing import Any, TypedDict
from langgraph.graph import START, StateGraph

class State(TypedDict, total=False):
    out: Any

{code}

graph = StateGraph(State).add_node("work", work).add_edge(START, "work")
"""


@pytest.fixture
def one_node(lab):
    """Writes agent.py around a function named `work`."""
    return lambda code, name="agent.py": lab.write(name, _AGENT.format(code=textwrap.dedent(code)))


@pytest.fixture
def server():
    """A server of the user's own, which notes what it is sent."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            running.seen.append((self.command, self.path, body, self.headers))
            reply = json.dumps({"real": self.path}).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.seen, running.port = [], running.server_address[1]
        threading.Thread(target=running.serve_forever, args=(0.02,), daemon=True).start()
        yield running
        running.shutdown()


@pytest.fixture
def closed_port():
    """Bound, so that nobody else takes it, but not listening."""
    with socket.socket() as sock:
        sock.bind(("127.0.0.1", 0))
        yield sock.getsockname()[1]
