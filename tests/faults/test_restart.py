"""A service that restarts loses what it held in memory."""

import pytest

from graphchaos.common.errors import UsageError
from support import AGENTS, checks, one_node, states


def test_an_idle_connection_is_closed_while_the_run_waits_for_an_answer(lab):
    top = """
        import http.client
        from langgraph.types import interrupt
        kept = http.client.HTTPConnection(os.environ["API_URL"].removeprefix("http://"))
    """
    body = """
        kept.request("GET", "/")
        kept.getresponse().read()
        interrupt("Go on?")
    """
    scenario = """
services: {api: {kind: http, routes: {path: /, json: {}}}}
answers: {work: yes}
faults: {type: restart, service: api, at: "interrupt:work"}
"""
    judged = lab.one(one_node(lab, body, top=top) + scenario)
    assert checks(judged) == ["completes"]
    assert "api had restarted" in judged.trial.findings[0].message


def test_a_server_on_stdio_is_killed(lab):
    top = f"""
        import functools, subprocess

        @functools.cache
        def server():
            command = [sys.executable, {str(AGENTS / "mcp_server.py")!r}]
            return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    """
    scenario = """
inputs: [{}, {}]
services: {desk: {kind: mcp, stdio: mcp_server.py}}
faults: {type: restart, service: desk, turn: 2}
"""
    judged = lab.one(one_node(lab, "return {'out': server().poll()}", top=top) + scenario)
    assert states(judged) == [{"out": None}, {"out": -9}]


@pytest.mark.parametrize(
    ("fault", "problem"),
    [
        ("{type: restart, service: mail}", "needs a 'turn'"),
        ("{type: restart, service: mail, turn: 2}", "last turn is 1"),
        ("{type: restart, service: shop, turn: 1}", "no server to restart"),
        ("{type: restart, service: checkpointer, turn: 1}", "has no server"),
        ("{type: locked, service: mail}", "only SQLite"),
        ("{type: diverge, service: mail}", "is for models"),
    ],
)
def test_a_fault_that_does_not_fit_its_service_is_refused(lab, fault, problem):
    services = "services: {mail: {}, shop: {kind: sqlite}}"
    with pytest.raises(UsageError, match=problem):
        lab.one(f"{one_node(lab, 'pass')}{services}\nfaults: {fault}")
