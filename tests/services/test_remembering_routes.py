"""`resource` and `idempotent` routes, under real agents that are killed."""

import pytest

from support import checks

RESOURCE = "{resource: /tickets}"
PLAIN_PUT = '{method: PUT, path: "/tickets/{id}", effect: true}'
PUT = PLAIN_PUT.replace('}", ', '}", idempotent: true, ')
KEYED_PUT = PUT.replace("effect:", "idempotency_header: X-Key, effect:")
KILL = 'faults: {type: kill, at: "desk:effect"}'
DUPLICATE = ["no_duplicate_effects"]


@pytest.fixture
def desk(lab, one_node):
    def run(route, body, more=""):
        top = "import os, uuid, httpx\ndef work(state):\n"
        one_node(f"{top}    url = os.environ['DESK_URL'] + '/tickets'\n    {body}")
        services = f"services: {{desk: {{kind: http, routes: {route}}}}}"
        return lab.one(f"graph: agent.py:graph\n{services}\n{more}")

    return run


@pytest.mark.parametrize(
    ("route", "body", "failed"),
    [
        (RESOURCE, "httpx.get(url + '?ref=A').json() or httpx.post(url, json={'ref': 'A'})", []),
        (RESOURCE, "httpx.post(url, json={'ref': 'A'})", DUPLICATE),
        (RESOURCE, "httpx.put(url + '/7', json={'ref': 'A'})", []),
        (PUT, "httpx.put(url + '/7', json={'ref': 'A'})", []),
        (PLAIN_PUT, "httpx.put(url + '/7', json={'ref': 'A'})", DUPLICATE),
    ],
)
def test_a_kill_after_the_write(desk, route, body, failed):
    judged = desk(route, body, KILL)
    assert (judged.trial.verdict, checks(judged)) == ("fail" if failed else "pass", failed)
    assert (judged.trial.kills, judged.trial.effects) == (1, {"desk": 1 + len(failed)})


@pytest.mark.parametrize(
    ("route", "body", "warned"),
    [
        (PUT, "for _ in 'ab': httpx.put(url + '/7', json={})", False),
        (KEYED_PUT, "for n in 'ab': httpx.put(url + '/7', json={}, headers={'X-Key': n})", False),
        (KEYED_PUT, "for n in 'ab': httpx.put(url + '/7', json=n, headers={'X-Key': 'k'})", True),
    ],
)
def test_only_a_key_that_the_agent_sent_can_be_too_broad(desk, route, body, warned):
    trial = desk(route, body).trial
    assert trial.effects == {"desk": 1}
    assert any("too broad" in warning for warning in trial.warnings) == warned


def test_an_agent_that_sent_no_key_is_not_told_that_its_key_changed(desk):
    body = "httpx.post(url + '/7', json={'note': str(uuid.uuid4())})"
    judged = desk(PUT.replace("PUT", "POST"), body, KILL)
    [finding] = judged.trial.findings
    assert "different idempotency key" not in finding.message
    assert "`resource`" in finding.fix
