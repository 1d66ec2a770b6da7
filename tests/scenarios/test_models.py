import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from graphchaos.history.events import Tokens
from support import checks, states

pytestmark = pytest.mark.warm

STOCK = Path(__file__).with_name("stock_agent.py")
SCRIPT = [{"tool_calls": [{"name": "pay", "args": {"amount": 1250}}]}, {"say": "Paid."}]


def scenario(*faults, graph="agent", model=None, **keys):
    return json.dumps(
        {
            "graph": f"{STOCK}:{graph}",
            "input": {"messages": [{"role": "user", "content": "Pay my bill."}]},
            "services": {"openai": model or {"script": SCRIPT}, "payments": {}},
            "durability": "sync",
            "faults": faults,
        }
        | keys
    )


def corrupt(how, **settings):
    return {"type": "corrupt", "service": "openai", "how": how} | settings


def test_a_stock_agent_runs_and_is_explored_unchanged(project):
    file = project.write("stock.yaml", scenario(expect={"answer": {"contains": "Paid."}}))
    ran = project.chaos("explore", file, "--only", "kill", "--durability", "sync")
    assert ran.code == 1, ran.output
    assert {trial["verdict"] for trial in ran.faulted} == {"pass", "fail"}
    failed = [trial for trial in ran.faulted if trial["verdict"] == "fail"]
    assert all(trial["effects"] == {"payments": 2} for trial in failed)
    points = {trial["faults"][0]["at"] for trial in failed}
    assert {"payments:applied", "node:tools:end"} <= points
    assert not any(point.startswith(("openai:", "node:model:")) for point in points)


def test_tokens_are_priced_and_a_replay_wastes_them(lab):
    model = {"script": SCRIPT, "prices": {"gpt-*": {"input": 2, "output": 10}}}
    kill = {"type": "kill", "at": "node:tools:start"}
    judged = lab.modes(scenario(kill, model=model, durability=["sync", "exit"]))
    saved, lost = (judged[mode].trial.tokens["gpt-4o"] for mode in ("sync", "exit"))
    assert judged["sync"].trial.verdict == "pass"
    assert saved.cost == pytest.approx((saved.input * 2 + saved.output * 10) / 1e6)
    assert (saved.wasted, saved.wasted_cost) == (0, 0)
    first = judged["exit"].history.of(Tokens)[0]
    assert lost.wasted == first.input + first.output > 0
    assert lost.wasted_cost == pytest.approx(lost.cost - saved.cost)


def test_a_lost_reply_wastes_its_tokens_and_a_refusal_has_none(lab):
    refusal = {"type": "status", "service": "openai", "code": 503, "times": 1}
    lost = {"type": "reset", "service": "openai", "stage": "applied", "nth": 3, "times": 1}
    judged = lab.modes(scenario(refusal, lost))["sync"]
    _, wasted, _ = judged.history.of(Tokens)
    assert judged.trial.requests["openai"] == 4
    assert judged.trial.tokens["gpt-4o"].wasted == wasted.input + wasted.output
    assert judged.trial.tokens["gpt-4o"].cost is None


def test_a_second_worker_wastes_the_call_that_both_make(lab):
    twin = {"type": "second_worker", "at": "node:model:start", "nth": 2}
    judged = lab.modes(scenario(twin))["sync"]
    _, _, again = judged.history.of(Tokens)
    assert judged.trial.tokens["gpt-4o"].wasted == again.input + again.output


@pytest.mark.parametrize(
    ("how", "graph", "found"),
    [
        ("invalid_tool_json", "agent", ["no_lost_effects"]),
        ("unknown_tool", "agent", ["no_lost_effects"]),
        ("cut_stream", "streaming_agent", ["no_changed_effects"]),  # It pays 125, not 1250.
        ("stream_error", "streaming_agent", ["completes"]),
    ],
)
def test_each_corruption_reaches_the_agent(lab, how, graph, found):
    judged = lab.modes(scenario(corrupt(how, times=1), graph=graph))["sync"]
    assert judged.trial.faults[0]["fired"] == 1
    assert checks(judged) == found


def test_a_loop_breaks_the_token_budget(lab):
    loop = corrupt("tool_loop", nth=2, times=4)
    judged = lab.modes(scenario(loop, expect={"max_tokens": 500}))["sync"]
    assert judged.trial.requests == {"openai": 6, "payments": 5}
    assert checks(judged) == ["max_tokens", "no_duplicate_effects"]


def test_a_stream_fault_with_no_stream_proves_nothing(lab):
    assert lab.modes(scenario(corrupt("cut_stream")))["sync"].trial.verdict == "inconclusive"


def test_a_tool_that_raises_poisons_the_next_turn(lab):
    reset = {"type": "reset", "service": "payments", "turns": 1}
    keys = json.loads(scenario(reset, on_error="continue"))
    keys["inputs"] = [keys.pop("input")] * 2
    assert "valid_conversation" in checks(lab.modes(json.dumps(keys))["sync"])


class OwnModel(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.paths.append(self.path)
        message = {"role": "assistant", "content": "From your own server."}
        reply = {
            "model": "gpt-4o",
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 70, "completion_tokens": 7, "total_tokens": 77},
        }
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())


def test_faults_stand_before_an_upstream_model(lab):
    with ThreadingHTTPServer(("127.0.0.1", 0), OwnModel) as server:
        server.paths = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        services = {"openai": {"upstream": f"http://127.0.0.1:{server.server_port}"}}
        blip = {"type": "status", "service": "openai", "code": 503, "times": 1}
        try:
            judged = lab.modes(scenario(blip, services=services))["sync"]
        finally:
            server.shutdown()
    assert (judged.trial.verdict, judged.trial.requests) == ("pass", {"openai": 2})
    assert server.paths == ["/v1/chat/completions"] * 3  # Two baselines, and the retry.
    assert states(judged)[0]["messages"][-1]["content"] == "From your own server."
    use = judged.trial.tokens["gpt-4o"]
    assert (use.input, use.output, use.wasted) == (70, 7, 0)
