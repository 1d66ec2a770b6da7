"""One run of each shipped folder, from a copy inside somebody else's project."""

import shutil

from graphchaos.history.events import TurnEnded
from graphchaos.history.log import History
from support import MODES, REPO, require_toxiproxy

SOURCES = ("wikipedia", "arxiv", "news")
CLASHING = ("settings", "services", "models", "tools", "agent", "agents", "scenarios")


def run_a_copy(project, *folders, flags=()):
    """(scenario, mode) → the trial of the scenario as it is written."""
    ignore = shutil.ignore_patterns("zoo", "servers", "__pycache__")
    shutil.copytree(REPO / "scenarios", project.root / "my examples", ignore=ignore)
    project.write("pyproject.toml", "[project]\nname = 'theirs'\n")
    for name in CLASHING:
        project.write(f"{name}.py", "raise ImportError('not one of the examples')")
    ran = project.chaos("run", *(f"my examples/{folder}" for folder in folders), *flags)
    assert (ran.code, ran.results["verdict"]) == (0, "pass"), ran.output
    assert "Warning" not in ran.output
    trials = sorted(ran.results["trials"], key=lambda trial: not trial["baseline"])
    return {(trial["scenario"], trial["durability"]): trial for trial in trials}


def test_the_research_and_checkout_scenarios(project):
    require_toxiproxy()
    gate = ["--baseline", REPO / "scenarios/baseline.json"]
    trials = run_a_copy(project, ".", "network", flags=gate)

    def by_mode(scenario, figure, key):
        return [trials[scenario, mode][figure][key] for mode in MODES]

    for mode in MODES:
        for source in SOURCES:
            assert trials["all_healthy", mode]["requests"][source] == 1
        for name in ("rate_limit_all", "functional_rate_limit_all"):
            trial = trials[name, mode]
            assert trial["breaker_trips"] == dict.fromkeys(SOURCES, 1)
            assert [trial["requests"][source] for source in SOURCES] == [4, 4, 4]
            assert (trial["outcome"], trial["effects"]) == ("recovered", {"mail": 3})
        for name in ("arxiv_timeout", "functional_arxiv_timeout", "timeout_toxic"):
            assert trials[name, mode]["breaker_trips"] == {"wikipedia": 0, "arxiv": 1, "news": 0}
            assert trials[name, mode]["outcome"] == "degraded"
    assert by_mode("kill_after_charge", "effects", "payments") == [1, 1, 2]
    assert by_mode("kill_during_charge", "effects", "payments") == [2, 2, 2]
    assert by_mode("kill_during_charge_keyed", "effects", "payments") == [1, 1, 1]
    assert by_mode("kill_during_approval", "effects", "payments") == [1, 1, 1]
    assert by_mode("lost_reply", "effects", "payments") == [2, 2, 2]
    assert by_mode("lost_reply_keyed", "requests", "payments") == [2, 2, 2]
    assert by_mode("kill_after_digest", "effects", "mail") == [2, 2, 2]
    assert by_mode("kill_mid_research", "requests", "news") == [1, 1, 2]
    assert by_mode("functional_kill_mid_research", "requests", "news") == [1, 1, 2]
    assert by_mode("faults_and_kill", "requests", "arxiv") == [3, 3, 6]
    assert by_mode("outage", "requests", "wikipedia") == [4, 4, 4]
    assert "3 of 3 sources" in final_answer(project, trials["all_healthy", "sync"])
    assert "2 of 3 sources. Missing: arxiv" in final_answer(
        project, trials["arxiv_timeout", "sync"]
    )


def final_answer(project, trial):
    history = History.read(project.root / "out-1" / trial["history"])
    return history.of(TurnEnded)[-1].state["answer"]


def test_the_model_scenarios(project):
    trials = run_a_copy(project, "models")
    fallback = trials["fallback_model", "sync"]
    assert (fallback["requests"]["openai"], fallback["requests"]["anthropic"]) == (6, 2)
    assert trials["bad_tool_json", "sync"]["node_runs"] == {"model": 4, "tools": 2, "pay": 1}
    assert trials["looping_model", "sync"]["requests"]["openai"] == 10
    assert trials["hung_tool", "sync"]["requests"] == {"openai": 2, "invoices": 1}
    gateway = trials["gateway_killed", "own"]
    assert (gateway["kills"], gateway["effects"]) == (1, {"payments": 1})
    assert gateway["requests"] == {"openai": 3, "invoices": 1, "payments": 2}
    assert trials["gateway_killed_inside", "own"]["requests"] == gateway["requests"]
