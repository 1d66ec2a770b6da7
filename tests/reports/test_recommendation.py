"""Which durability mode the report recommends."""

import pytest
from playwright.sync_api import expect

from graphchaos_reports.folder import SavedRun
from graphchaos_reports.recommendation import recommend


def failing_only_under(saved, *modes):
    run = SavedRun(saved.path)
    for trial in run.trials:
        if trial["durability"] not in modes:
            trial |= {"verdict": "pass", "findings": []}
    return run


def test_a_suite_gets_one_mode_with_its_reason_and_what_async_can_lose(visit, failing):
    page = visit(failing)
    section = page.locator("#durability")
    expect(section.locator(".conclusion")).to_have_text('Use durability="sync".')
    expect(section.locator(".reason")).to_contain_text("2 of 3 trials under exit")
    risk = section.locator("li", has_text="async saves")
    expect(risk).to_contain_text("can lose steps that had finished")
    expect(risk).to_contain_text("its best case")
    expect(section).not_to_contain_text("cheapest")
    expect(page.locator("header")).to_contain_text("Recommended: sync")


@pytest.mark.parametrize(
    ("harmed", "mode"),
    [((), "exit"), (("exit",), "async"), (("async", "exit"), "sync"), (("sync",), "sync")],
)
def test_a_cheaper_mode_must_pass_a_search_and_so_must_each_safer_one(exploration, harmed, mode):
    assert recommend(failing_only_under(exploration, *harmed)).mode == mode


def test_kills_that_a_scenario_chose_prove_no_cheaper_mode(exploration):
    run = failing_only_under(exploration)
    run.results["explorations"] = []
    assert recommend(run).mode == "sync"


@pytest.mark.parametrize("part", [{"complete": False}, {"shard": "1/2"}, {"problems": ["Odd."]}])
def test_a_partial_run_recommends_no_mode(exploration, part):
    run = SavedRun(exploration.path)
    assert recommend(run).mode == "sync"
    run.results |= part
    assert recommend(run).mode is None


def test_one_mode_alone_is_no_comparison(exploration):
    run = SavedRun(exploration.path)
    run.trials = [trial for trial in run.trials if trial["durability"] == "exit"]
    assert recommend(run).mode is None
    assert "Only `exit`" in recommend(run).reason
