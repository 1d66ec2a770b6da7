"""`kind: http` and `hosts`, from real clients inside real trials."""

import pytest

from graphchaos.history.events import Effect, Request, TurnEnded
from graphchaos.plugin.registry import registry
from graphchaos.worker.confinement.reporter import Reporter
from graphchaos.worker.confinement.seal import Seal
from support import checks

KILL = 'faults: {type: kill, at: "crm:applied"}'


def crm(*routes, more=""):
    listed = "".join(f"\n      - {route}" for route in routes)
    settings = f"    kind: http\n    {more}\n    routes:{listed}\n"
    return f"graph: agent.py:graph\nservices:\n  crm:\n{settings}"


def out(judged):
    assert judged.trial.verdict == "pass", judged.trial
    return judged.history.of(TurnEnded)[-1].state["out"]


def test_routes_answer_by_method_path_query_and_body(lab, one_node):
    one_node("""
        import os, requests
        def work(state):
            url = os.environ["CRM_URL"]
            replies = [
                requests.get(f"{url}/customers/7"),
                requests.get(f"{url}/files/a/b?kind=pdf"),
                requests.post(f"{url}/tickets", json={"text": "spam"}),
                requests.post(f"{url}/tickets", json={"text": "help"}),
            ]
            return {"out": [[r.status_code, r.text, r.headers.get("X-Next")] for r in replies]}
    """)
    judged = lab.one(
        crm(
            '{method: GET, path: "/customers/{id}", json: {name: Ada}, headers: {X-Next: 8}}',
            '{path: "/files/*?kind=pdf", text: PDF}',
            "{path: /tickets, when: spam, status: 422, effect: true}",
            "{method: post, path: /tickets, status: 201, effect: true}",
        )
    )
    replies = [[code, text.replace(" ", ""), header] for code, text, header in out(judged)]
    assert replies == [
        [200, '{"name":"Ada"}', "8"],
        [200, "PDF", None],
        [422, "{}", None],
        [201, "{}", None],
    ]
    assert judged.trial.effects == {"crm": 1}


@pytest.mark.parametrize(
    ("key", "failed"), [("'order-1'", []), ("str(uuid.uuid4())", ["no_duplicate_effects"])]
)
def test_only_a_steady_idempotency_key_survives_a_kill(lab, one_node, key, failed):
    one_node(f"""
        import os, uuid, requests
        def work(state):
            body = {{"ticket": {{"order": 1, "trace": str(uuid.uuid4())}}}}
            requests.post(os.environ["CRM_URL"] + "/t", json=body, headers={{"X-Once": {key}}})
    """)
    route = "{path: /t, effect: true, identity: ticket.order, idempotency_header: X-Once}"
    judged = lab.one(crm(route) + KILL)
    assert checks(judged) == failed
    assert judged.trial.requests == {"crm": 2}
    assert judged.history.of(Effect)[0].identity == {"route": "POST /t", "ticket.order": 1}


POST = """
    import os, requests
    def work(state):
        url = os.environ["CRM_URL"]
        return {"out": requests.post(url + "/t?a=1", data=b"hello", headers={"X-A": "b"}).json()}
"""


def test_an_identity_that_selects_nothing_is_inconclusive(lab, one_node):
    one_node(POST)
    trial = lab.one(crm("{path: /t, effect: true, identity: order}")).trial
    assert trial.verdict == "inconclusive"
    assert "identity: order" in trial.reasons[0]


def test_the_route_of_an_unmatched_request_can_be_pasted(lab, one_node):
    one_node(POST)
    trial = lab.one(crm("{path: /other}")).trial
    assert trial.verdict == "inconclusive"
    pasted = trial.reasons[0].splitlines()[-1].removeprefix("- ")
    mended = lab.one(crm(pasted)).trial
    assert (mended.verdict, mended.effects) == ("pass", {"crm": 1})


def test_an_upstream_answers_and_its_effects_are_counted(lab, one_node, server):
    one_node(POST)
    upstream = f"upstream: http://127.0.0.1:{server.port}/base"
    judged = lab.one(crm("{path: /t, effect: true}", more=upstream) + KILL)
    assert checks(judged) == ["no_duplicate_effects"]
    assert judged.history.of(TurnEnded)[-1].state["out"] == {"real": "/base/t?a=1"}
    assert [seen[:3] for seen in server.seen] == [("POST", "/base/t?a=1", b"hello")] * 4
    assert server.seen[0][3]["X-A"] == "b"
    assert "graphchaos" not in str(server.seen[0][3])


def test_an_upstream_that_is_down_is_not_the_agents_failure(lab, one_node, closed_port):
    one_node(POST)
    trial = lab.one(crm("{path: /t}", more=f"upstream: http://127.0.0.1:{closed_port}")).trial
    assert trial.verdict == "inconclusive"
    assert "the upstream of crm" in trial.reasons[0]


CLIENTS = {
    "httpx": "httpx.post(url, timeout=TIMEOUT).json()",
    "httpx2": "httpx2.post(url, timeout=TIMEOUT).json()",
    "requests": "requests.post(url, timeout=TIMEOUT).json()",
    "urllib.request": "json.load(urllib.request.urlopen(url, b'', timeout=TIMEOUT))",
    "httpx async": "(await stack.enter_async_context(httpx.AsyncClient(timeout=TIMEOUT)))",
    "httpx2 async": "(await stack.enter_async_context(httpx2.AsyncClient(timeout=TIMEOUT)))",
    "aiohttp async": "(await stack.enter_async_context("
    "aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(TIMEOUT))))",
}


@pytest.mark.parametrize("clock", ["real", "fast"])
@pytest.mark.parametrize("client", CLIENTS)
def test_a_declared_host_is_reached_over_http_and_https(lab, one_node, client, clock):
    """Each request fails once first: by a reset, or on the fast clock by a 20 s timeout."""
    module, _, is_async = client.partition(" ")
    call, prefix = CLIENTS[client], "async " if is_async else ""
    if is_async:
        call = f"(await {call}.post(url)).json()"
        call = f"await {call}" if module == "aiohttp" else call
    one_node(f"""
        import contextlib, json, {module}
        TIMEOUT = 20
        {prefix}def work(state):
            replies = []
            {prefix}with contextlib.{"Async" * bool(is_async)}ExitStack() as stack:
                for url in ["http://crm.localhost/plain", "https://crm.localhost/secure"] * 2:
                    with contextlib.suppress(Exception):
                        replies.append({call})
            return {{"out": replies}}
    """)
    fault = "reset" if clock == "real" else "timeout"
    judged = lab.one(
        crm("{path: '*', json: 7}", more="hosts: crm.localhost")
        + f"clock: {clock}\nfaults: {{type: {fault}, service: crm, times: 2}}"
    )
    assert out(judged) == [7, 7]
    requests = judged.history.of(Request)
    assert [(r.path, r.node) for r in requests] == [("/plain", "work"), ("/secure", "work")] * 2
    assert clock == "real" or requests[-1].t >= 40


def test_wildcards_ports_and_loopback_names(lab, one_node, closed_port):
    one_node(f"""
        import requests, certifi
        def work(state):
            urls = ["https://a.b.crm.localhost", "https://API.crm.localhost:8443",
                    "http://my_crm.localhost", "http://127.0.0.1:{closed_port}"]
            return {{"out": [requests.get(url, verify=certifi.where()).json() for url in urls]}}
    """)
    hosts = f'hosts: ["*.crm.localhost", my_crm.localhost, "localhost:{closed_port}"]'
    assert out(lab.one(crm("{path: /, json: 7}", more=hosts))) == [7] * 4


@pytest.mark.parametrize("clock", ["real", "fast"])
def test_clients_that_ignore_proxy_and_ca_variables(lab, one_node, clock):
    one_node("""
        import stripe, wikipediaapi
        stripe.enable_telemetry = False
        stripe.api_base, stripe.api_key = "https://stripe.localhost", "sk_test_any"
        url = "https://wiki.localhost/w/api.php"
        wikipediaapi.Wikipedia._build_url = staticmethod(lambda language: url)
        def work(state):
            charge = stripe.PaymentIntent.create(amount=5, currency="usd")
            page = wikipediaapi.Wikipedia("tests (a@b.example)").page("Tea")
            return {"out": [charge.amount, bool(page.summary)]}
    """)
    judged = lab.one(f"""
        graph: agent.py:graph
        clock: {clock}
        services: {{payments: {{hosts: stripe.localhost}}, wikipedia: {{hosts: wiki.localhost}}}}
        faults: {{type: reset, service: payments, stage: applied, times: 1}}
    """)
    assert out(judged) == [5, True]
    assert (judged.trial.requests["payments"], judged.trial.effects["payments"]) == (2, 1)


def test_a_kinds_real_names_lead_to_it():
    hosts = {
        h: kind for kind, s in registry().services.items() for h in getattr(s, "real_hosts", ())
    }
    seal = Seal()
    seal.configure({"hosts": hosts}, Reporter())
    assert seal.service_at("api.stripe.com", 443) == "payments"
    assert seal.service_at("DE.wikipedia.org.", 443) == "wikipedia"
    assert seal.service_at("api.stripe.com.localhost", 443) is None
