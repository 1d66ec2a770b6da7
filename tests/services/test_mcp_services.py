"""`kind: mcp`, in its three forms, with real clients and servers."""

import json
import socket
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from graphchaos.common.errors import UsageError
from graphchaos.history.events import Doubt, Effect, Hangup, PointReached, Request, Response
from graphchaos.scenario import load_scenario
from support import AGENTS, checks, one_node, require_toxiproxy, states

TOOLS = [
    {"name": "stock", "returns": "done", "effect": False},
    {"name": "open_ticket", "returns": "done"},
]
READ = ["stock", {"item": "lamp"}]
WRITE = ["open_ticket", {"subject": "Late"}]
KILL = {"type": "kill", "at": "desk:effect"}
DUPLICATE = ["no_duplicate_effects"]
every_form = pytest.mark.parametrize("form", ["tools", "sse", "stdio"])


@pytest.fixture(scope="module")
def upstream():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, AGENTS / "mcp_sdk_server.py", str(listener.fileno())]
        with subprocess.Popen(command, pass_fds=[listener.fileno()]) as server:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            server.kill()


@pytest.fixture
def run(lab, request):
    def run(form, *calls, graph="one_session", desk=None, tries=1, flags="", **more):
        client = {"graph": graph, "url": more.pop("url", None)}
        if form == "tools":
            service = {"tools": TOOLS}
        elif form == "stdio":
            service = {"stdio": "mcp_server.py"}
            client["server"] = ["-IS", f"{AGENTS}/mcp_server.py", str(lab.root / "log"), flags]
        elif form == "sdk":
            service, client["server"] = {"stdio": "sdk_server"}, [f"{AGENTS}/mcp_sdk_server.py"]
        else:
            service = {"upstream": f"{request.getfixturevalue('upstream')}/{form}/mcp"}
        scenario = {
            "graph": f"{AGENTS}/mcp_clients.py:agent",
            "config": {"configurable": {"client": client}},
            "input": {"calls": calls, "tries": tries},
            "allow": f"file:{lab.root / 'log'}",
            "clock": "fast",
            "timeout": "1h",
        } | more
        desk = {"kind": "mcp"} | service | (desk or {})
        scenario["services"] = {"desk": desk} | more.get("services", {})
        return lab.one("\n".join(f"{key}: {json.dumps(value)}" for key, value in scenario.items()))

    return run


def effects(judged):
    return [
        (effect.operation, effect.identity)
        for effect in judged.history.of(Effect)
        if effect.outcome == "ok"
    ]


def out(judged):
    return states(judged)[-1]["out"]


def doubts(judged):
    assert judged.trial.verdict == "inconclusive"
    return " ".join(doubt.message for doubt in judged.history.of(Doubt))


def logged(lab):
    return (lab.root / "log").read_text().split()


@pytest.mark.parametrize("form", ["tools", "sse", "json", "stdio"])
def test_a_kill_after_a_call_repeats_it_and_the_finding_names_the_tool_and_line(run, form):
    judged = run(form, READ, WRITE, faults=KILL)

    assert checks(judged) == DUPLICATE
    assert "open_ticket" in judged.trial.findings[0].message
    assert effects(judged) == [tuple(WRITE)] * 2
    sent = judged.history.of(Request)
    assert [(r.method, r.path, r.node) for r in sent] == 2 * [
        ("CALL", "stock", "work"),
        ("CALL", "open_ticket", "work"),
    ]
    points = [p.request for p in judged.history.of(PointReached) if p.name == "desk:received"]
    assert points == [r.id for r in sent]
    lines = (AGENTS / "mcp_clients.py").read_text().splitlines()
    assert {lines[int(r.source.rpartition(":")[2]) - 1][-11:] for r in sent} == {"# The line."}


@every_form
def test_a_lost_reply_is_settled_by_a_key_and_its_retry_is_the_same_request(run, form):
    judged = run(
        form,
        READ,
        ["open_ticket", {"subject": "Late", "key": "A-17"}],
        graph="session_each_call",
        desk={"idempotency_arg": "key"},
        tries=2,
        faults={"type": "reset", "service": "desk", "stage": "applied", "nth": 2, "times": 1},
    )

    assert (judged.trial.verdict, judged.trial.outcome) == ("pass", "recovered")
    assert out(judged) == ["done", "raised", "done"]
    assert effects(judged) == [tuple(WRITE)]


@every_form
def test_a_status_selects_a_tool_and_applies_nothing(run, form):
    fault = {"type": "status", "service": "desk", "code": 503, "path": "open_*", "times": 1}
    judged = run(form, READ, WRITE, graph="session_each_call", tries=2, faults=fault)

    assert (judged.trial.verdict, out(judged)) == ("pass", ["done", "raised", "done"])
    assert [response.status for response in judged.history.of(Response)] == [200, 503, 200]


@every_form
def test_a_call_that_the_client_gave_up_on_still_lands(run, form):
    fault = {"type": "latency", "service": "desk", "delay": "3m", "when": "open_ticket"}
    faults = [fault | {"times": 1}, fault | {"nth": 2, "delay": "100s"}]
    judged = run(form, WRITE, tries=2, faults=faults)

    assert (checks(judged), out(judged)) == (DUPLICATE, ["raised", "done"])
    assert "gave up" in judged.trial.findings[0].message
    first, again = judged.history.of(Request)
    assert first.fingerprint == again.fingerprint  # With another id and progress token.


@every_form
def test_a_timeout_is_a_failure_that_a_retry_mends(run, form):
    fault = {"type": "timeout", "service": "desk", "times": 1}
    judged = run(form, WRITE, graph="session_each_call", tries=2, faults=fault)

    assert (judged.trial.verdict, judged.trial.outcome) == ("pass", "recovered")
    assert len(judged.history.of(Hangup)) == 1


@pytest.mark.parametrize("form", ["sse", "json", "stdio"])
def test_an_error_is_a_failure_that_uses_up_no_key(run, form):
    subjects = ["refused", "Late"] + ["unknown"] * (form == "stdio")
    calls = (["open_ticket", {"subject": subject, "key": "k"}] for subject in subjects)
    judged = run(form, *calls, desk={"idempotency_arg": "key"})

    assert out(judged) == ["isError", "done", "raised"][: len(subjects)]
    assert [r.status for r in judged.history.of(Response)] == [500, 200, 500][: len(subjects)]
    assert (judged.trial.verdict, effects(judged)) == ("pass", [tuple(WRITE)])


@pytest.mark.parametrize("form", ["sse", "sdk"])
def test_a_server_can_ask_the_client_something_during_a_call(run, form):
    judged = run(form, ["open_ticket", {"subject": "ask"}])

    assert (out(judged), len(effects(judged))) == (["True"], 1)


@pytest.mark.parametrize("form", ["tools", "stdio"])  # An upstream answers in its own order.
def test_parallel_tasks_are_served_in_order_on_the_real_clock(run, form):
    judged = run(form, graph="in_parallel", clock="real", timeout="5m")

    sent = {request.id: request for request in judged.history.of(Request)}
    served = [sent[response.request] for response in judged.history.of(Response)]
    assert [(r.node, r.path) for r in served] == [
        (node, tool) for tool in ("open_ticket", "stock") for node in "abc"
    ]


@pytest.mark.parametrize("graph", ["with_popen", "with_run", "with_asyncio"])
def test_a_client_with_no_sdk_that_never_lists_the_tools(run, lab, graph):
    slow = {"type": "latency", "service": "desk", "delay": "5m"}
    judged = run("stdio", READ, graph=graph, flags="noisy", faults=slow)

    assert (judged.trial.verdict, out(judged), effects(judged)) == ("pass", ["done"], [])
    assert [request.node for request in judged.history.of(Request)] == ["work"]


def test_a_shell_that_is_ended_is_not_waited_for_as_if_it_were_its_server(run):
    judged = run("stdio", READ, graph="through_a_shell", timeout="20s")

    assert (judged.trial.verdict, out(judged)) == ("pass", ["done"])


def test_each_process_has_a_server_that_dies_with_it(run, lab):
    judged = run("stdio", WRITE, graph="with_popen", flags="stubborn", faults=KILL)

    assert checks(judged) == DUPLICATE
    ids = [int(word) for word in logged(lab) if word.isdecimal()]
    assert len(ids) == logged(lab).count("open_ticket") == 4  # Two are the baselines'.
    for id in ids:
        with suppress(psutil.NoSuchProcess):
            if psutil.Process(id).status() != psutil.STATUS_ZOMBIE:
                psutil.Process(id).wait(30)


def test_a_server_that_dies_in_a_call_leaves_its_outcome_open(run):
    judged = run("stdio", ["open_ticket", {"subject": "crash"}])

    assert "open_ticket, which may or may not have been applied" in doubts(judged)


def test_create_agent_with_the_adapters(run):
    script = [{"tool_calls": [{"name": WRITE[0], "args": WRITE[1]}]}, {"say": "Opened."}]
    judged = run(
        "stdio",
        graph="assistant",
        input={"messages": [{"role": "user", "content": "My parcel is late."}]},
        services={"openai": {"script": script}},
        faults=KILL,
    )

    assert (checks(judged), effects(judged)) == (DUPLICATE, [tuple(WRITE)] * 2)
    assert {r.node for r in judged.history.of(Request) if r.service == "desk"} == {"tools"}


def test_a_fake_answers_at_its_hosts_and_takes_an_identity(run):
    judged = run(
        "tools",
        ["open_ticket", {"subject": "Late", "note": "x"}],
        desk={"hosts": "mcp.example.com", "identity": "subject"},
        url="https://mcp.example.com/v1/mcp",
    )

    assert (judged.trial.verdict, effects(judged)) == ("pass", [tuple(WRITE)])


def test_a_tool_that_the_fake_lacks_is_no_pass(run):
    assert "Its tools are: stock, open_ticket" in doubts(run("tools", ["refund", {}]))


def test_an_upstream_that_is_down_is_not_the_agents_fault(run, closed_port):
    desk = {"tools": None, "upstream": f"http://127.0.0.1:{closed_port}"}

    assert "the upstream of desk" in doubts(
        run("tools", READ, graph="session_each_call", desk=desk)
    )


def test_a_link_fault_meets_the_handshake(run):
    require_toxiproxy()
    down = {"type": "down", "service": "desk"}
    judged = run("tools", READ, graph="session_each_call", faults=down)

    assert (judged.trial.verdict, judged.trial.outcome) == ("pass", "degraded")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("get(url, headers={'accept': 'text/event-stream'})", "older HTTP+SSE transport"),
        ("post(url, json=[{'id': 1, 'method': 'tools/call'}])", "a batch of calls"),
        ("post(url, content='{')", "POST /mcp, which is not an MCP message"),
    ],
)
def test_what_cannot_be_followed_is_refused(lab, call, words):
    graph = one_node(
        lab, f"url = os.environ['DESK_URL'] + '/mcp'; httpx.{call}", top="import httpx"
    )

    assert words in doubts(lab.one(graph + "services: {desk: {kind: mcp, tools: {name: a}}}"))


@pytest.mark.parametrize(
    ("desk", "more", "words"),
    [
        ("", "", "exactly one of"),
        ("stdio: a, upstream: 'http://localhost:1'", "", "exactly one of"),
        ("stdio: a, hosts: a.example.com", "", "has no hosts"),
        ("tools: [{name: a}, {name: a}]", "", "two tools named 'a'"),
        ("tools: {name: a, efect: false}", "", "Did you mean 'effect'"),
        ("tools: {name: a, input_schema: {type: string}}", "", "type: object"),
        ("stdio: a", "faults: {type: down, service: desk}", "has no link"),
        ("stdio: a", "env: {A: '${desk.url}'}", "unknown variable"),
    ],
)
def test_bad_settings_are_refused_with_their_line(lab, desk, more, words):
    text = f"{one_node(lab, 'pass')}services: {{desk: {{kind: mcp, {desk}}}}}\n{more}"

    with pytest.raises(UsageError, match=rf"(?s)bad\.yaml:[23].*{words}"):
        load_scenario(lab.write("bad.yaml", text))


def test_a_stream_that_the_server_ends_early_is_resumed(run):
    judged = run("resumable", ["open_ticket", {"subject": "slow"}], faults=KILL)
    assert (checks(judged), judged.trial.reasons, out(judged)) == (DUPLICATE, [], ["done"])


@pytest.mark.parametrize("form", ["sse", "sdk"])
def test_a_tool_that_is_marked_idempotent_may_be_called_again(run, form):
    trial = run(form, ["close_ticket", {"subject": "Late"}], faults=KILL).trial
    assert (trial.verdict, trial.kills) == ("pass", 1)


def test_a_call_that_is_made_again_after_the_tools_own_error_is_a_question(run):
    refused = ["open_ticket", {"subject": "refused"}]
    trial = run("stdio", refused, refused).trial
    assert [question.subject for question in trial.questions] == ["desk open_ticket"]
