"""`chaos serve`."""

import asyncio
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import httpx
import psutil
import pytest

from graphchaos.formats import limits
from graphchaos.processes.ports import reserve_port
from graphchaos.scenario.load import load_services
from graphchaos.serve import LoggingState
from graphchaos.trial.exchange import Client
from graphchaos_fakes import Request
from support import require_toxiproxy

SCENARIO = """
    services:
      payments:
      crm: {kind: http, routes: {path: /tickets, effect: true}}
      db: {kind: function, target: "tools:save"}
    env: {STRIPE_BASE: "${payments.url}/v1", OWN_KEY: HUSH-a-real-key}
    faults:
      - {type: status, service: payments, code: 503, times: 1}
      - {type: down, service: crm}
      - {type: kill, at: "payments:applied"}
      - {type: reset, service: db}
      - {type: timeout, service: payments, turns: 1}
"""


@contextmanager
def two_ports():
    for _ in range(20):
        with reserve_port() as port, socket.socket(type=socket.SOCK_DGRAM) as lock:
            try:
                lock.bind(("127.0.0.1", port + 1))
                socket.create_server(("127.0.0.1", port + 1)).close()
            except OSError:
                continue
            yield port
            return


@pytest.mark.parametrize(
    ("network", "stop"), [("toxiproxy", signal.SIGTERM), ("direct", signal.SIGINT)]
)
def test_it_serves_with_faults_until_it_is_stopped(project, network, stop):
    if network == "toxiproxy":
        require_toxiproxy()
    file = project.write("s.yaml", SCENARIO)
    with ExitStack() as stack:
        port = stack.enter_context(two_ports())
        command = [sys.executable, "-m", "graphchaos", "serve", file, "--network", network]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        served = stack.enter_context(subprocess.Popen([*command, "--port", str(port)], **pipes))
        stack.callback(served.kill)
        notes = ""
        while "Serving" not in notes:
            notes += served.stderr.readline() or pytest.fail(notes)
        client = stack.enter_context(httpx.Client(trust_env=False, timeout=60))
        url, charge = f"http://127.0.0.1:{port}/v1/charges", {"amount": 5, "currency": "usd"}
        assert [client.post(url, data=charge).status_code for _ in range(2)] == [503, 200]
        if network == "direct":
            assert client.post(f"http://127.0.0.1:{port + 1}/tickets").status_code == 200
        else:
            with pytest.raises(httpx.ConnectError):
                client.post(f"http://127.0.0.1:{port + 1}/tickets")
        children = psutil.Process(served.pid).children(recursive=True)
        served.send_signal(stop)
        assert served.wait(120) == 0
        exports, log = served.stdout.read(), served.stderr.read()
    assert psutil.wait_procs(children, timeout=60)[1] == []
    assert exports.splitlines() == [
        f"export PAYMENTS_URL=http://127.0.0.1:{port}",
        f"export CRM_URL=http://127.0.0.1:{port + 1}",
        f"export STRIPE_BASE=http://127.0.0.1:{port}/v1",
    ]
    left_out = [line.split()[2] for line in notes.splitlines() if line.startswith("Not applied")]
    assert left_out == ["down"] * (network == "direct") + ["kill", "reset", "timeout"]
    assert "payments POST /v1/charges -> 503\n" in log
    assert "payments POST /v1/charges -> 200, effect applied\n" in log
    assert "Traceback" not in log


def test_a_taken_port_is_a_usage_error(project):
    project.write("s.yaml", "services: mail")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ran = project.chaos("serve", "s.yaml", "--port", taken.getsockname()[1])
    assert ran.code == 2
    assert "mail cannot have" in ran.output


async def test_it_keeps_nothing_of_old_requests(project, monkeypatch, capsys):
    monkeypatch.setattr(limits, "TRIAL_EVENTS", 100)
    route = "{path: /t, effect: true, idempotency_header: K}"
    scenario = load_services(project.write("s.yaml", f"services: {{http: {{routes: {route}}}}}"))
    stage, replies = LoggingState(scenario, []), asyncio.Queue()

    class Caller(Client):
        def send(self, reply, *, torn=False):
            self.sent = 1
            replies.put_nowait(reply)

    replayed = []
    for _ in range(250):
        stage.gates["http"].receive(Request("POST", "/t", headers={"k": "1"}), Caller())
        replayed.append((await replies.get()).replayed)
    await stage.sequencer.close()
    assert [number for number, was in enumerate(replayed, 1) if not was] == [1, 100, 200]
    assert (stage.events, len(stage.calls.all)) == ([], 1)
    assert capsys.readouterr().err.count("the fakes forget") == 2


def test_it_ends_when_its_toxiproxy_dies(project, monkeypatch):
    require_toxiproxy()
    monkeypatch.delenv("TOXIPROXY_URL", raising=False)
    file = project.write("s.yaml", "services: mail")
    command = [sys.executable, "-m", "graphchaos", "serve", file, "--network", "toxiproxy"]
    with ExitStack() as stack:
        served = stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        stack.callback(served.kill)
        assert "Serving" in served.stderr.readline()
        own = psutil.Process(served.pid).children(recursive=True)
        (proxy,) = [child for child in own if child.name().startswith("toxiproxy")]
        proxy.kill()
        assert served.wait(60) == 3
        assert served.stderr.read().startswith("error: Toxiproxy at ")
