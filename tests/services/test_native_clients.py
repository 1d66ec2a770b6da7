"""Clients that the seal cannot patch reach the fakes through a proxy, or the run is no pass."""

import ctypes.util
import shutil

import pytest

from graphchaos.history.events import Request
from graphchaos.onboarding.targets import find_targets
from graphchaos.onboarding.world.search import work_out
from support import checks, one_node, require, states

TOP = """
    import subprocess
    def curl(*words):
        return subprocess.run(["curl", "-s", "-m", "20", *words], capture_output=True, text=True)
"""
DESK = """
services:
  desk: {kind: http, hosts: desk.invalid, routes: {path: /tickets, effect: true, text: opened}}
"""


@pytest.fixture(autouse=True)
def needs_curl():
    require(shutil.which("curl"), "curl")


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_program_reaches_a_fake_by_its_host_and_a_kill_doubles_its_effect(lab, scheme):
    body = f"return {{'out': curl('-d', 'late', '{scheme}://desk.invalid/tickets').stdout}}"
    kill = "faults: {type: kill, at: 'desk:applied'}"
    judged = lab.one(one_node(lab, body, top=TOP) + DESK + kill)
    assert (checks(judged), states(judged)) == (["no_duplicate_effects"], [{"out": "opened"}])


def test_a_library_in_the_agents_process_sees_the_proxy_and_python_does_not(lab):
    library = ctypes.util.find_library("curl")
    require(library, "libcurl")
    body = f"""
        import ctypes, httpx
        libcurl = ctypes.CDLL({library!r})
        libcurl.curl_easy_init.restype = ctypes.c_void_p
        handle, URL = ctypes.c_void_p(libcurl.curl_easy_init()), 10002
        libcurl.curl_easy_setopt(handle, URL, b"http://desk.invalid/tickets")
        failed = libcurl.curl_easy_perform(handle)
        httpx.get("https://desk.invalid/tickets")
        return {{"out": [failed, "https_proxy" in os.environ]}}
    """
    judged = lab.one(one_node(lab, body) + DESK)
    assert states(judged) == [{"out": [0, False]}]
    assert [request.node for request in judged.history.of(Request)] == [None, "work"]


def test_two_plain_hosts_do_not_share_a_connection(lab):
    body = "curl('http://desk.invalid/tickets', 'http://shop.invalid/tickets')"
    shop = "  shop: {kind: http, hosts: shop.invalid, routes: {path: /tickets}}"
    judged = lab.one(one_node(lab, body, top=TOP) + DESK + shop)
    assert judged.trial.requests == {"desk": 1, "shop": 1}


def test_a_host_that_is_not_declared_is_refused_by_its_name(lab):
    trial = lab.one(one_node(lab, "curl('https://other.invalid/')", top=TOP) + DESK).trial
    assert trial.verdict == "inconclusive" and 'hosts: "other.invalid"' in trial.reasons[0]


def test_a_server_that_speaks_no_http_is_not_offered_an_http_fake(lab):
    body = "import socket\nsocket.create_connection(('db.invalid', 3306))"
    [reason] = lab.one(one_node(lab, body)).trial.reasons
    assert "we have no fake for it" in reason and "kind: http" not in reason


def test_a_client_that_distrusts_the_fake_is_no_pass(lab):
    body = "curl('--pinnedpubkey', 'sha256//AAAA', 'https://desk.invalid/tickets')"
    trial = lab.one(one_node(lab, body, top=TOP) + DESK).trial
    assert trial.verdict == "inconclusive"
    assert "connected to desk.invalid, and sent the fake no request" in trial.reasons[0]


def test_a_client_that_distrusts_the_fake_on_a_fallback_path_is_no_pass(lab):
    body = """
        import httpx
        if httpx.get("https://shop.invalid/stock").is_error:
            curl('--pinnedpubkey', 'sha256//AAAA', 'https://desk.invalid/tickets')
    """
    shop = "  shop: {kind: http, hosts: shop.invalid, routes: {path: /stock}}\n"
    fault = "faults: {type: status, service: shop, code: 503}"
    trial = lab.one(one_node(lab, body, top=TOP) + DESK + shop + fault).trial
    assert trial.verdict == "inconclusive" and "sent the fake no request" in trial.reasons[0]


def test_it_trusts_the_fake_while_an_address_is_allowed(lab, closed_port):
    body = "return {'out': curl('https://desk.invalid/tickets').stdout}"
    judged = lab.one(one_node(lab, body, top=TOP) + DESK + f"allow: '127.0.0.1:{closed_port}'")
    assert states(judged) == [{"out": "opened"}]


@pytest.mark.warm
def test_a_search_plans_no_hang_that_it_could_not_outwait(lab, project):
    body = """
        import httpx
        curl('https://desk.invalid/tickets')
        httpx.get('https://desk.invalid/tickets')
    """
    project.write("s.yaml", one_node(lab, body, top=TOP) + DESK)
    run = project.chaos("explore", "s.yaml", "--only", "hang", "--durability", "sync")
    assert [trial["label"] for trial in run.faulted] == ["hang service=desk nth=2 times=1"]


def test_an_allowed_address_is_reached_without_the_proxy(lab, server):
    body = f"return {{'out': curl('http://127.0.0.1:{server.port}/a').stdout}}"
    judged = lab.one(one_node(lab, body, top=TOP) + f"allow: '127.0.0.1:{server.port}'")
    assert states(judged) == [{"out": '{"real": "/a"}'}]


def test_its_host_is_worked_out_with_no_scenario(lab):
    one_node(lab, "curl('-d', '{}', 'https://desk.invalid/tickets')", top=TOP)
    [target] = find_targets([str(lab.root / "agent_1.py")])
    world = lab.runner.run(work_out(lab.shared, target, seed=0, confine=True))
    assert world.obstacle is None
    assert world.scenarios[0]["services"]["desk"]["hosts"] == "desk.invalid"
