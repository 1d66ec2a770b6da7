"""The point SERVICE:effect, and process faults that select their request."""

import json
import shutil

import pytest

from graphchaos.history.events import PointReached, Request, Signal
from support import REPO, checks, one_node

API = """
services:
  api:
    kind: http
    routes:
      - {method: GET, path: "/*"}
      - {method: POST, path: "/*", effect: true, idempotency_header: X-Once}
"""


def sends(lab, *calls):
    body = "\n".join(f"httpx.{call}" for call in calls)
    return one_node(lab, body, top="import httpx\nURL = os.environ['API_URL']") + API


def killed_in(judged):
    """The path of the last request before the kill."""
    [kill] = judged.history.of(Signal)
    return [request.path for request in judged.history.of(Request) if request.t < kill.t][-1]


def test_it_passes_over_reads_and_replays(lab):
    keyed = "post(URL + '/keyed', headers={'X-Once': 'k'})"
    agent = sends(lab, "get(URL + '/read')", keyed, keyed, "post(URL + '/plain')")
    judged = lab.one(agent + "faults: {type: kill, at: 'api:effect', nth: 2}")
    assert (killed_in(judged), checks(judged)) == ("/plain", ["no_duplicate_effects"])


def test_it_is_never_reached_by_reads_alone(lab):
    trial = lab.one(
        sends(lab, "get(URL + '/read')") + "faults: {type: kill, at: 'api:effect'}"
    ).trial
    assert trial.verdict == "inconclusive"
    assert "api:effect was not reached" in trial.reasons[0]


def test_a_window_opens_at_it(lab):
    agent = sends(lab, "get(URL + '/a')", "get(URL + '/b')", "post(URL + '/c')", "get(URL + '/d')")
    judged = lab.one(agent + "faults: {type: status, service: api, code: 503, from: 'api:effect'}")
    assert (judged.trial.faults[0]["fired"], judged.trial.effects) == (1, {"api": 1})


def test_a_second_worker_starts_at_it(lab):
    agent = sends(lab, "get(URL + '/read')", "post(URL + '/write')")
    judged = lab.one(agent + "faults: {type: second_worker, at: 'api:effect'}")
    assert judged.trial.effects == {"api": 2}


def test_a_function_has_it_and_is_selected_by_its_arguments(lab):
    lab.write("tools.py", "def notify(who): ...")
    graph = one_node(lab, "for who in ('ada', 'bob', 'cy'): tools.notify(who)", top="import tools")
    judged = lab.one(
        f"{graph}services: {{notes: {{kind: function, target: 'tools:notify'}}}}\n"
        "faults: {type: kill, at: 'notes:effect', when: bob}"
    )
    assert judged.trial.effects == {"notes": 2 + 3}


def test_a_command_has_it(lab):
    shutil.copy(REPO / "tests/trial/plain_server.py", lab.root)
    scenario = {
        "command": {"run": "python plain_server.py", "ready": "/health"},
        "input": {"charge": "plain"},
        "services": "payments",
        "faults": {"type": "kill", "at": "payments:effect", "path": "*/charges"},
    }
    judged = lab.modes(json.dumps(scenario))["own"]
    assert judged.trial.effects == {"payments": 2}
    assert "payments:effect" in [point.name for point in judged.history.of(PointReached)]


@pytest.mark.parametrize(
    ("selector", "path"),
    [
        ("at: 'api:received', path: '/b*'", "/b1"),
        ("at: 'api:applied', path: '/b*', nth: 2", "/b2"),
        ("at: 'api:effect', when: urgent", "/c"),
        ("at: 'api:effect', when: urgent, path: '/b*'", "/b2"),
    ],
)
def test_nth_counts_only_the_selected_requests(lab, selector, path):
    bodies = {"/a": "", "/b1": "", "/c": "urgent", "/b2": "urgent"}
    agent = sends(lab, *(f"post(URL + {to!r}, json={body!r})" for to, body in bodies.items()))
    assert killed_in(lab.one(f"{agent}faults: {{type: kill, {selector}}}")) == path
