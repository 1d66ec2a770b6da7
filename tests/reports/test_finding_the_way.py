"""From the first screen to a timeline and back: by mouse, by keyboard and on a phone."""

import json
import re
import shutil

import pytest
from playwright.sync_api import expect


def cell(page, point):
    return page.locator(".grid tr", has_text=point).locator("a").first


@pytest.fixture(scope="module")
def altered(exploration, tmp_path_factory):
    """The search, with a trial inferred, one left out, and what a later version may add."""
    folder = shutil.copytree(exploration.path, tmp_path_factory.mktemp("altered") / "run")
    saved, results = type(exploration)(folder), exploration.results
    search, trials = results["explorations"][0], {t["id"]: t for t in results["trials"]}
    rows = {row["point"]: row["cells"] for row in search["crash_map"]}
    ran, guessed = (
        trials[rows[point]["sync landed"]["trial"]]
        for point in ("payments:applied", "node:charge:end")
    )
    guessed |= {"same_as": ran["id"], "history": ran["history"], "findings": ran["findings"]}
    search["columns"].append("own nudge")
    rows["node:pack:end"]["own nudge"] = {"state": "dizzy", "trial": ran["id"]}
    with (folder / ran["history"]).open("a") as history:
        history.write(json.dumps({"type": "nudged_hard", "t": 99, "fault": 0, "by": 3}) + "\n")
    results["trials"][0]["durability"] = "own"
    results["trials"].append(trials[search["causes"][0]["trial"]] | {"id": "last", "label": "big"})
    results["trials"][-1] |= {"verdict": "pass", "findings": [], "same_as": None}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("graphchaos_reports.page._PASSING_TIMELINE_BYTES", 1)
        saved.render(results)
    return saved, ran["id"], guessed["id"]


@pytest.mark.parametrize(("width", "scripts"), [(1280, True), (390, False)])
def test_the_first_screen_says_what_happened_where_and_the_fix(visit, exploration, width, scripts):
    page = visit(exploration, width, scripts=scripts)
    for selector, text in {
        "#scope": re.compile(r"A kill in \d+ trials.*Real.*Every node, tool and service", re.S),
        ".finding h3": "After a kill, charge repeated a side effect on payments.",
        ".finding figcaption": re.compile(r"^agent\.py:\d+, in node charge"),
        ".finding mark": "httpx.post(url",
        ".finding .fix": "idempotency key",
        ".finding .command": "chaos run out/failures/",
    }.items():
        expect(page.locator(selector)).to_contain_text(text)
        expect(page.locator(selector)).to_be_in_viewport(ratio=1)


def test_the_map_shows_nodes_and_effects_and_each_window_as_one_span(visit, exploration):
    page = visit(exploration)
    steps = ["the input", "charge", "create charge on payments", "pack"]
    expect(page.locator(".spans tbody th")).to_have_text(steps)
    expect(page.locator(".grid")).to_be_hidden()
    window = page.locator(".spans td.fail[data-column='exit landed']")
    expect(window).to_have_attribute("rowspan", "2")
    expect(window).to_contain_text(re.compile("duplicated.*create charge on payments"))
    expect(cell(page, "payments:applied")).to_contain_text("create charge on payments")
    expect(page.locator("#crash-map .key")).to_contain_text("a kill at a late one can be safe")


def test_back_returns_to_the_cell_and_so_does_the_link(visit, exploration):
    page = visit(exploration)
    page.get_by_role("link", name="Crash map", exact=True).click()
    page.locator(".points > summary").click()
    link = cell(page, "node:charge:end")
    link.scroll_into_view_if_needed()
    place = link.bounding_box()["y"]
    for go_back in (page.go_back, page.locator(":target .back").click):
        link.click()
        expect(page.locator(".trial-body:target")).to_be_focused()
        go_back()
        expect(link).to_be_focused()
        expect(link).to_be_in_viewport()
        expect(link).to_have_class("came-from")
        if go_back == page.go_back:
            assert link.bounding_box()["y"] == pytest.approx(place, abs=2)


def test_the_keyboard_crosses_the_points_in_one_stop_and_moves_by_arrows(visit, exploration):
    page = visit(exploration)
    page.locator(".points > summary").focus()
    for key in ("Enter", "Tab", "ArrowDown", "ArrowRight"):
        page.keyboard.press(key)
    second = page.locator(".grid tbody tr").nth(1).locator("a").nth(1)
    expect(second).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator(":target .timeline")).to_be_in_viewport()
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect(second).to_be_focused()
    page.keyboard.press("Tab")
    expect(page.locator(".grid :focus")).to_have_count(0)


def test_on_a_phone_with_no_script_cells_fit_a_finger_and_lead_there_and_back(visit, exploration):
    page = visit(exploration, 390, scripts=False)
    page.locator(".points > summary").click()
    span, last = page.locator(".spans a").first, page.locator(".grid a").last
    for link in (span, last):
        assert min(link.bounding_box()[side] for side in ("width", "height")) >= 42
    last.scroll_into_view_if_needed()
    expect(page.locator(".grid tbody th").first).not_to_be_in_viewport()
    expect(page.locator(".grid thead th").last).to_be_in_viewport()
    expect(page.locator(".legend")).to_contain_text("duplicated: a side effect happened twice")
    span.click()
    expect(page.locator(":target .timeline")).to_be_in_viewport()
    page.locator(":target .back").click()
    expect(page.locator(".spans a:target")).to_be_in_viewport()


def test_a_timeline_opened_from_the_list_is_in_the_address(visit, failing):
    page = visit(failing, at="#charts")
    trial = page.locator(".trials[open] .trial").first
    anchor = f"#{trial.locator('.trial-body').get_attribute('id')}"
    trial.locator("> summary").press("Enter")
    assert page.url.endswith(anchor)
    expect(trial.get_by_text("Link to this timeline")).to_have_attribute("href", anchor)
    page.reload()
    expect(trial.locator(".timeline")).to_be_visible()
    trial.locator("> summary").click()
    assert page.url.endswith("#timelines")


def test_a_link_to_a_timeline_that_is_not_there_says_so(visit, altered):
    page = visit(altered[0], scripts=False, at="#trial-last")
    expect(page.locator(".stub:visible")).to_contain_text("left out: see histories/")
    expect(page.locator(".stub:visible")).to_be_in_viewport()
    page = visit(altered[0], at="#trial-unheard")
    expect(page.locator(".stub:visible")).to_contain_text("no timeline of that trial")


def test_an_inferred_cell_leads_to_the_trial_that_ran(visit, altered):
    saved, ran, guessed = altered
    page = visit(saved)
    expect(page.locator("#scope")).to_contain_text(re.compile(r"trials \(and \d+ inferred\)"))
    expect(page.locator(f"#trial-{guessed}")).to_contain_text("Not run")
    page.locator(".points > summary").click()
    link = cell(page, "node:charge:end")
    expect(link).to_contain_text("inferred")
    link.click()
    assert page.url.endswith(f"#trial-{ran}")

    # Nor does the page need to know every event, column or state.
    expect(page.locator(":target li", has_text="nudged hard")).to_contain_text('"by": 3')
    expect(page.locator(".spans td.fail", has_text="dizzy")).to_have_count(1)
    expect(page.locator(".key dt")).to_have_text(
        ["own", "fast saves", "slow saves", "nudge", "inferred"]
    )
    expect(page.locator("#scenarios")).to_contain_text("own is the app as it is")


def test_a_run_with_no_kill_says_so_and_draws_a_fault_that_never_ends(visit, passing, copy_of):
    page = visit(passing)
    expect(page.locator("#scope")).to_contain_text(re.compile("Nothing was killed.*Fast", re.S))
    expect(page.locator("#durability .conclusion")).to_have_text("No mode is recommended.")
    expect(page.locator("#durability .reason")).to_contain_text("Nothing was killed")
    expect(page.locator("#charts svg text", has_text="logarithmic")).to_have_count(1)
    expect(page.locator(".endless")).to_have_count(0)

    saved, results = copy_of(passing), passing.results
    for trial in results["trials"]:
        lines = saved.read(trial["history"]).splitlines(keepends=True)
        kept = (line for line in lines if json.loads(line).get("open") is not False)
        (saved.path / trial["history"]).write_text("".join(kept))
        trial["faults"] = [fault | {"times": 99} for fault in trial["faults"]]
    saved.render(results)
    chart = visit(saved).locator("#breakers figure").first
    expect(chart.locator("text.endless")).to_have_count(3)
    expect(chart.locator("table")).to_contain_text("fault, never lifted")
    window, line = (chart.locator(each).first.bounding_box() for each in (".window", ".level"))
    assert window["x"] + window["width"] >= line["x"] + line["width"] - 1
