"""The harness under its own treatment. Its failures must never read as a verdict on the agent."""

import json
import os
import resource
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx
import psutil
import pytest

from graphchaos.network import open_network, toxiproxy
from support import AGENTS, require_toxiproxy

QUICK = (
    f"graph: {AGENTS}/shop.py:linear\ninput: {{amount: 1}}\nservices: payments\ndurability: sync\n"
)
WAITS = """
import os, socket, subprocess
from typing import TypedDict
from langgraph.graph import START, StateGraph

def work(state):
    subprocess.Popen(["sleep", "600"])
    socket.create_connection(("127.0.0.1", int(os.environ["BELL"]))).recv(1)

graph = StateGraph(TypedDict("State", {"n": int})).add_node(work).add_edge(START, "work")
"""


@contextmanager
def mid_run(project, *flags, env=None):
    """A run that has finished one scenario and is inside a trial of the next."""
    with socket.create_server(("127.0.0.1", 0)) as bell, tempfile.TemporaryDirectory() as temp:
        port = bell.getsockname()[1]
        project.write("waits.py", WAITS)
        project.write("all/a.yaml", QUICK)
        project.write(
            "all/b.yaml",
            "graph: ../waits.py:graph\nservices: news\ndurability: sync\ntimeout: 5m\n"
            f"allow: 127.0.0.1:{port}\nenv: {{BELL: {port}}}",
        )
        harness = psutil.Popen(
            [sys.executable, "-m", "graphchaos", "run", "all", "--out=out", "--jobs=1", *flags],
            cwd=project.root,
            env=os.environ | {"TMPDIR": temp} | (env or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        try:
            bell.settimeout(120)
            with bell.accept()[0] as agent:
                yield harness, agent, Path(temp)
        finally:
            if harness.poll() is None:
                harness.kill()
            harness.communicate()


def still_running(processes):
    _, alive = psutil.wait_procs(processes, timeout=0)
    for _ in range(300):
        _, alive = psutil.wait_procs(alive, timeout=0.1)
        alive = [process for process in alive if not is_dead(process)]
        if not alive:
            break
    return alive


def is_dead(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_harness_leaves_nothing_running_and_keeps_what_it_finished(project, number):
    with mid_run(project) as (harness, _, temp):
        ours = harness.children(recursive=True)
        assert "sleep" in [process.name() for process in ours]
        harness.send_signal(number)
        if number == signal.SIGINT:  # A wrapper such as `timeout` passes on a signal of its own.
            harness.send_signal(signal.SIGTERM)
        harness.communicate(timeout=120)
        assert harness.returncode == (-9 if number == signal.SIGKILL else 130)
        assert still_running(ours) == []
        assert list(temp.iterdir()) == []

    if number == signal.SIGKILL:
        assert project.chaos("report", "out").code == 3
    results = json.loads((project.root / "out/results.json").read_text())
    assert (results["complete"], results["verdict"]) == (False, "inconclusive")
    assert [(trial["scenario"], trial["verdict"]) for trial in results["trials"]] == [("a", "pass")]
    assert "incomplete" in (project.root / "out/report.html").read_text().lower()


def test_toxiproxy_dying_is_exit_3(project):
    require_toxiproxy()
    with mid_run(project, "--network=toxiproxy", env={"TOXIPROXY_URL": ""}) as (harness, agent, _):
        (server,) = [
            p for p in harness.children(recursive=True) if p.name().startswith("toxiproxy")
        ]
        server.kill()
        assert still_running([server]) == []
        agent.send(b"!")
        output, _ = harness.communicate(timeout=120)
    assert harness.returncode == 3
    assert "Toxiproxy" in output and "says nothing about the agent" in output
    results = json.loads((project.root / "out/results.json").read_text())
    assert [trial["scenario"] for trial in results["trials"]] == ["a"]


def test_two_runs_share_a_toxiproxy_but_not_a_folder(project):
    require_toxiproxy()
    shared = open_network("toxiproxy")
    env = {"TOXIPROXY_URL": shared.address}

    def proxies():
        return set(httpx.get(f"{shared.address}/proxies", trust_env=False).json())

    try:
        with mid_run(project, env=env) as (harness, _, _):
            first = proxies()
            refused = project.chaos("run", "all/a.yaml", "--out", "out", env=env)
            assert (refused.code, "another run" in refused.output) == (2, True)
            down = project.write("down.yaml", QUICK + "faults: [{type: down, service: payments}]")
            assert project.chaos("run", down, env=env).faulted[0]["faults"][0]["fired"] == 1
            assert proxies() == first != set()
            harness.terminate()
            harness.communicate(timeout=120)
        assert proxies() == set()
    finally:
        shared.close()


@pytest.mark.agent
def test_a_taken_port_is_given_up_for_another(monkeypatch):
    require_toxiproxy()
    monkeypatch.delenv("TOXIPROXY_URL", raising=False)
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        ports = iter([taken.getsockname()[1], toxiproxy.free_port()])
        monkeypatch.setattr(toxiproxy, "free_port", lambda: next(ports))
        monkeypatch.setattr(toxiproxy, "_START_TIMEOUT_S", 3)
        network = open_network("toxiproxy")
        network.close()
        assert not network.address.endswith(f":{taken.getsockname()[1]}")


def test_a_toxiproxy_that_is_not_there_is_exit_3(project):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        env = {"TOXIPROXY_URL": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        ran = project.chaos("run", project.write("s.yaml", QUICK), env=env)
    assert (ran.code, "Toxiproxy" in ran.output) == (3, True)


def test_a_folder_that_is_not_ours_or_cannot_be_made_is_exit_2(project):
    notes = project.write("mine/results.json", '{"mine": true}')
    scenario = project.write("s.yaml", QUICK)
    assert project.chaos("run", scenario, "--out", "mine").code == 2
    assert project.chaos("run", scenario, "--out", "s.yaml/out").code == 2
    assert (list(notes.parent.iterdir()), notes.read_text()) == ([notes], '{"mine": true}')


@pytest.mark.parametrize("most_bytes", [2500, 16000])
def test_a_disk_that_fills_is_exit_3(project, most_bytes):
    """A cap on file size: the first stops our own files, the second the checkpoints too."""
    done = subprocess.run(
        [sys.executable, "-m", "graphchaos", "run", project.write("s.yaml", QUICK), "--out=out"],
        cwd=project.root,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes)),
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert (done.returncode, "Traceback" in done.stderr) == (3, False)
    results = json.loads((project.root / "out/results.json").read_text())
    assert "fail" not in [trial["verdict"] for trial in results["trials"]]


def test_trials_leak_no_descriptor_process_or_file(lab):
    scenario = QUICK + 'faults: [{type: kill, at: "payments:applied"}]'
    me = psutil.Process()

    def held():
        # Each trial has a folder, and borrows a copy of the project.
        folders = [*lab.shared.scratch.iterdir(), *lab.shared.scratch.glob("copies/*")]
        return me.num_fds(), len(me.children(recursive=True)), len(folders)

    for _ in range(3):
        lab.modes(scenario)
    descriptors, processes, folders = held()
    for _ in range(5):
        lab.modes(scenario)
    descriptors_now, processes_now, folders_now = held()
    assert descriptors_now <= descriptors
    assert processes_now <= processes
    # A template may still be made in the background. A leak would leave one for each of 15 trials.
    assert folders_now - folders < 15
