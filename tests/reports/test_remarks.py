"""What a summary says beside its verdict, from made-up records."""

import html
import io
import json
import re
import subprocess
import sys

import pytest
from rich.console import Console

import graphchaos_reports
from graphchaos.formats.results import (
    Cell,
    CrashRow,
    Exploration,
    Finding,
    Graph,
    Run,
    ScenarioRecord,
    Trial,
    Unreached,
)
from graphchaos.runs.causes import find_causes
from graphchaos.runs.merge import merge_runs
from graphchaos.runs.verdict import conclude
from graphchaos.terminal.summary import print_run
from graphchaos_reports.folder import SavedRun
from graphchaos_reports.timeline import timeline

pytestmark = pytest.mark.warm

KILL = {"type": "kill", "at": "node:pay:end"}
LOST_REPLY = {"type": "reset", "service": "api", "stage": "applied"}
GRAPH = Graph(
    nodes=["__start__", "model", "tools", "sub", "cached", "__end__"],
    edges=[],
    all_nodes=["model", "tools", "tools/a", "sub", "sub/a", "sub/b", "cached", "cached/a"],
    tools=["refund", "search"],
)


def trial(id, **fields):
    usual = {"scenario": "shop", "durability": "sync", "verdict": "pass", "outcome": "recovered"}
    return Trial(id=id, **usual | fields)


def run_of(*trials, graph=GRAPH, **fields):
    names = dict.fromkeys(each.scenario for each in trials)
    scenarios = [
        ScenarioRecord(name=name, modes=["sync"], services={"api": "http"}, graph=graph)
        for name in names
    ]
    run = Run(verdict="pass", network="direct", scenarios=scenarios, trials=list(trials), **fields)
    conclude(run)
    return run


def save(run, folder):
    folder.mkdir(exist_ok=True)
    (folder / "results.json").write_text(run.model_dump_json())
    return folder


def printed(run, folder):
    text = io.StringIO()
    print_run(Console(file=text, width=200), run, folder, verbose=True)
    return text.getvalue()


def everywhere(run, folder):
    graphchaos_reports.render(save(run, folder))
    markdown = html.unescape((folder / "summary.md").read_text()).replace("\\", "")
    page = html.unescape(re.sub("<[^>]*>", "", (folder / "report.html").read_text()))
    return printed(run, folder), markdown, page


def test_a_pass_says_what_it_did_not_reach(tmp_path):
    run = run_of(
        trial("a", node_runs={"model": 1, "cached": 0}, requests={"api": 0}),
        trial("b", node_runs={"sub": 1, "sub/a": 1}, tool_runs={"search": 1}),
    )
    said = "shop: nodes tools, sub/b; tool refund; service api"
    outputs = everywhere(run, tmp_path)
    assert run.verdict == "pass"
    assert f"Not reached in {said}" in outputs[0].splitlines()
    assert all(said in output for output in outputs)


def test_an_older_graph_has_only_its_top_level():
    graph = Graph(nodes=["__start__", "a", "b", "__end__"], edges=[])
    run = run_of(trial("a", node_runs={"a": 1}, requests={"api": 1}), graph=graph)
    assert run.scenarios[0].unreached == Unreached(nodes=["b"])


@pytest.mark.parametrize("part", [{"complete": False}, {"command": "explore", "shard": "1/2"}])
def test_a_part_of_a_run_claims_nothing(part):
    assert run_of(trial("a"), **part).scenarios[0].unreached is None


def test_many_scenarios_take_few_lines(tmp_path):
    graph = Graph(nodes=[f"n{n}" for n in range(30)], edges=[])
    trials = [trial(f"t{n}", scenario=f"s{n}", node_runs={f"n{n % 9}": 1}) for n in range(45)]
    last = printed(run_of(*trials, graph=graph), tmp_path).partition("Not reached in ")[2]
    assert last.startswith("s0, s9, s18 and 2 more: nodes n1, n2, n3, n4, n5, n6, n7, n8 and 21")
    assert len(last.partition("PASS")[0].splitlines()) == 6


def test_shards_merge_into_one_account(tmp_path):
    alike = {"outcome": "degraded", "dropped": ["api GET /<b>"], "warnings": ["a key is replayed"]}
    parts = [
        trial("a", node_runs={"model": 1}, extra=["mail send (sorry)"], **alike),
        trial("b", node_runs={"tools": 1}, shifted_history="histories/b-shifted.jsonl", **alike),
    ]
    folders = [
        save(run_of(part, command="explore", shard=f"{n}/2"), tmp_path / str(n))
        for n, part in enumerate(parts, 1)
    ]
    (folders[1] / "histories").mkdir()
    (folders[1] / parts[1].shifted_history).write_text("kept")
    merged, folder = merge_runs(folders, tmp_path / "merged")
    assert (folder / parts[1].shifted_history).read_text() == "kept"
    assert merged.scenarios[0].unreached.nodes == ["tools/a", "sub", "cached"]
    for output in everywhere(merged, folder):
        assert "2 trials ended degraded" in output
        assert "2 trials finished without a successful api GET /<b>" in output
        assert "1 trial had mail send (sorry)" in output
        assert output.count("shop: a key is replayed") == 1


def doubled(id, fault, why, fix="Send an idempotency key.", **fields):
    finding = Finding(check="no_duplicate_effects", node="pay", message=why, fix=fix)
    return trial(id, verdict="fail", explored=True, faults=[fault], findings=[finding], **fields)


def explored(*trials):
    run = run_of(*trials, command="explore")
    kills = [each for each in trials if each.faults == [KILL]]
    cells = {f"{each.durability} landed": Cell(state="safe", trial=each.id) for each in kills}
    record = Exploration(scenario="shop", crash_map=[CrashRow(point=KILL["at"], cells=cells)])
    record.causes = find_causes(record, run.trials)
    run.explorations = [record]
    return run


def test_a_finding_accounts_for_each_kind_of_fault(tmp_path):
    run = explored(
        doubled("a", KILL, "the process died"),
        doubled("b", LOST_REPLY, "its reply was lost", "Look before you retry."),
        doubled("c", LOST_REPLY, "its reply was lost", "Look before you retry."),
    )
    for output in everywhere(run, tmp_path):
        assert "1 with a kill, 2 with a lost reply" in output
        assert "With a lost reply: its reply was lost. Look before you retry." in output
    assert run.explorations[0].causes[0].summary == "pay can run twice after a lost reply or a kill"


@pytest.mark.parametrize(("met", "claimed"), [([KILL], False), ([KILL, LOST_REPLY], True)])
def test_a_mode_prevents_only_what_it_met(met, claimed):
    run = explored(
        doubled("a", KILL, "the process died", durability="exit"),
        doubled("b", LOST_REPLY, "its reply was lost", durability="exit"),
        *(trial(fault["type"], explored=True, faults=[fault]) for fault in met),
    )
    assert ("sync prevents that" in run.explorations[0].causes[0].summary) is claimed


def test_the_timeline_has_tools_the_error_log_and_unknown_events(tmp_path):
    events = [
        {"type": "tool", "tool": "refund", "node": "tools"},
        {"type": "logged", "node": "a", "task": "t", "entries": ["api is down"]},
        {"type": "logged", "node": "b", "task": "t", "entries": [], "carried": ["api is down"]},
        {"type": "point", "name": "api:effect"},
        {"type": "yet_to_come"},
    ]
    lines = (json.dumps(event | {"t": 0, "process": 1, "turn": 1}) for event in events)
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    saved = SavedRun(save(run_of(trial("a", history="a.jsonl")), tmp_path))
    assert [row.text for row in timeline(saved, saved.trials[0]).rows] == [
        "tools calls the tool refund",
        'a adds to the error log: ["api is down"]',
        "yet to come",
    ]


AGENTS = """
from typing import TypedDict
from langgraph.cache.sqlite import SqliteCache
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.types import CachePolicy

@task
def step():
    return 1

@entrypoint()
def functional(_):
    return step().result()

def look(_):
    return {"n": 1}

builder = StateGraph(TypedDict("State", {"n": int})).add_node("idle", lambda _: {})
builder.add_node(look, cache_policy=CachePolicy(key_func=lambda _: "k"))
builder.add_conditional_edges(START, lambda _: "look", ["look", "idle"])
cached = builder.compile(cache=SqliteCache(path="cache.db"))
"""


def test_an_entrypoint_and_a_node_in_a_warm_cache_count_as_reached(project):
    project.write("agent.py", AGENTS)
    warm_up = "import agent; agent.cached.invoke({'n': 0})"
    subprocess.run([sys.executable, "-c", warm_up], cwd=project.root, check=True)
    for name in ("cached", "functional"):
        text = f"graph: agent.py:{name}\ninput: {{n: 0}}\ndurability: sync"
        project.write(f"{name}.yaml", text)
    ran = project.chaos("run", ".")
    assert not ran.results["trials"][0]["node_runs"].get("look"), ran.output
    assert [each["unreached"]["nodes"] for each in ran.results["scenarios"]] == [["idle"], []]
