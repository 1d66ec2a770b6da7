"""Names may turn a failure into a question. No name may turn either into a pass."""

import json

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from graphchaos.common import hints

WORDS = sorted(
    {*hints._READING, *hints._CHANGING, *hints._BEST_EFFORT}
    | {"attempt", "retry_count", "log", "logs", "tmp", "void", "undo", "zebra"}
)
WORD = st.sampled_from(WORDS)
NAME = st.builds(str.join, st.sampled_from(["_", ""]), st.lists(WORD, min_size=1, max_size=2))
NAMES = st.fixed_dictionaries(
    {
        "path": st.builds("/{}{}".format, st.sampled_from(["", "v1/", "_"]), NAME),
        "other": st.builds("/other/{}".format, NAME),
        "field": NAME,
        "node": NAME,
        "folder": st.sampled_from([".", "logs", "log", ".cache", "tmp"]),
        "file": st.builds("{}.{}".format, NAME, st.sampled_from(["log", "lock", "pid", "jsonl"])),
    }
)
AGENT = """
import os, sqlite3, httpx
from langgraph.graph import START, StateGraph

NAMES = {}

def send(method="POST", path=None, value=1, **headers):
    url = os.environ["API_URL"] + (path or NAMES["path"])
    httpx.request(method, url, json={NAMES["field"]: value}, headers=headers).raise_for_status()

def otherwise(fallback):
    try:
        send()
    except httpx.HTTPError:
        fallback()

def work(state):
    os.makedirs(NAMES["folder"], exist_ok=True)
    FILE = os.path.join(NAMES["folder"], NAMES["file"])
    exec(NAMES["body"], globals() | locals())

# The config has the names, so that all examples share the import.
def graph(config):
    NAMES.update(config["configurable"]["names"])
    return StateGraph(dict).add_node(NAMES["node"], work).add_edge(START, NAMES["node"])
"""
INSERT = (
    "sqlite3.connect(FILE).executescript('create table if not exists [{0}] ([{0}]);"
    "insert into [{0}] values (1)'.format(NAMES['field']))"
)
LOST_REPLY = {"type": "reset", "service": "api", "stage": "applied", "times": 1}
REFUSED = {"type": "status", "service": "api", "code": 503, "times": 1}
# Each does harm, or may, whatever its parts are called. None stands for a kill as it ends.
BUGS = {
    "posts twice": ("send()", None),
    "patches twice": ("send('PATCH')", None),
    "trusts a key": ("send(**{'Idempotency-Key': 'A-17'})", None),
    "appends twice": ("print('A-17', file=open(FILE, 'a'))", None),
    "inserts twice": (INSERT, None),
    "tries another route": ("otherwise(lambda: send(path=NAMES['other']))", LOST_REPLY),
    "gives up in silence": ("otherwise(lambda: None)", REFUSED),
    "sends another value": ("otherwise(lambda: send(value=2))", REFUSED),
}


@settings(max_examples=48, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(bug=st.sampled_from(list(BUGS)), names=NAMES)
def test_no_renaming_lets_a_bug_pass(lab, bug, names):
    body, fault = BUGS[bug]
    if not (agent := lab.root / "shop/agent.py").exists():
        lab.write(agent, AGENT)
    # These are the routes that a run with no scenario would guess.
    routes = [
        {"method": method, "path": path, "effect": hints.guess_at_route(method, path) or False}
        for method in ("POST", "PATCH")
        for path in (names["path"], names["other"])
    ]
    scenario = {
        "graph": f"{agent}:graph",
        "config": {"configurable": {"names": names | {"body": body}}},
        "services": {"api": {"kind": "http", "routes": routes}},
        "faults": fault or {"type": "kill", "at": f"node:{names['node']}:end"},
        "durability": "sync",
    }
    trial = lab.modes(json.dumps(scenario))["sync"].trial
    assert trial.verdict != "pass"
    # It is the bug that keeps it from passing, and no mistake in the agent.
    assert trial.findings or trial.questions or "outcome" in trial.reasons[0], trial.reasons
    assert "completes" not in [finding.check for finding in trial.findings]
