"""The report as its reader meets it."""

import html

import pytest
from playwright.sync_api import expect

OPEN_ALL = "document.querySelectorAll('details').forEach(each => each.open = true)"


def table_behind(page, title):
    card = page.locator("figure", has=page.get_by_role("heading", name=title, exact=True))
    card.get_by_text("Table", exact=True).click()
    return [row.locator("td").all_inner_texts() for row in card.locator("tbody tr").all()]


@pytest.mark.parametrize(
    ("run", "verdict"), [("passing", "PASS"), ("failing", "FAIL"), ("exploration", "FAIL")]
)
def test_a_report_fits_a_phone_and_has_no_dead_link(request, visit, run, verdict):
    page = visit(request.getfixturevalue(run), width=390, scheme="dark")
    expect(page.locator("h1")).to_have_text(verdict)
    page.evaluate(OPEN_ALL)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    ids = page.eval_on_selector_all("[id]", "all => all.map(each => each.id)")
    links = page.eval_on_selector_all("a", "all => all.map(each => each.hash.slice(1))")
    assert len(ids) == len(set(ids))
    assert set(links) <= set(ids)
    assert "No timeline" not in page.content()
    overflowing = """all => all.filter(text => {
        const inner = text.getBoundingClientRect();
        const outer = text.closest('svg').getBoundingClientRect();
        return inner.left < outer.left - 1 || inner.right > outer.right + 1;
    }).map(text => text.textContent)"""
    assert page.eval_on_selector_all("svg text", overflowing) == []


def test_a_finding_leads_to_its_timeline(visit, failing):
    page = visit(failing)
    finding = page.locator("#findings .finding", has_text="late-kill")
    for text in (
        "applied once",
        "idempotency key",
        "agent.py:",
        "late-kill.yaml --durability exit",
    ):
        expect(finding).to_contain_text(text)
    finding.get_by_text("See the timeline").click()

    timeline = page.locator(f"#trial-{failing.trial('late-kill', 'exit')['id']}")
    expect(timeline).to_be_in_viewport()
    lanes = ["seconds", "processes", "nodes", "payments", "checkpoints"]
    expect(timeline.locator(".lanes span")).to_have_text(lanes)
    marked = timeline.locator(".duplicate, .kill")
    expect(marked).to_contain_text(["copy 1", "SIGKILL at node:pack:start", "copy 2"])
    for summary, inside in (("POST /v1/charges", "amount=4200"), ("its output", "charging")):
        details = timeline.locator("li details", has_text=summary).first
        expect(details.locator("pre")).to_be_hidden()
        details.locator("summary").click()
        expect(details.locator("pre")).to_be_visible()
        expect(details.locator("pre")).to_contain_text(inside)

    finding.locator(".proof > summary").click()
    expect(finding.locator(".output")).to_contain_text("[process 2] charging")
    finding.locator(".evidence a").last.click()
    expect(page.locator("li:target")).to_contain_text("copy 2")


def test_what_is_not_a_failure_is_shown_apart(visit, failing):
    page = visit(failing)
    expect(page.locator("#findings .finding")).to_have_count(2)
    expect(page.locator("#known .finding")).to_contain_text(["known: 1 trial under exit"])
    expect(page.locator("#reasons article")).to_contain_text(["never fired", "skipped"])
    expect(page.locator("#restarts")).to_contain_text("late-kill: 1 trial under exit")
    row = page.locator(".modes tr", has=page.get_by_role("rowheader", name="known", exact=True))
    expect(row.locator(".badge")).to_have_text(["pass", "pass", "known failure"])
    expect(page.locator("#charts")).to_contain_text("Breakers were not observed")


def test_an_exploration_shows_the_cause_the_map_and_the_unsafe_node(visit, exploration):
    page = visit(exploration)
    (cause,) = exploration.results["explorations"][0]["causes"]
    expect(page.locator(".finding")).to_have_count(1)
    expect(page.locator(".finding .command")).to_contain_text(cause["file"])
    for first_screen in (".finding .fix", ".finding .command", ".modes"):
        expect(page.locator(first_screen)).to_be_in_viewport()
    expect(page.locator("#crash-map .conclusion")).to_contain_text(cause["summary"])
    expect(page.locator(".node-unsafe text")).to_have_text("✕ charge")
    ran = {t["same_as"] or t["id"] for t in exploration.results["trials"] if t["findings"]}
    linked = page.eval_on_selector_all(".grid td.fail a", "all => all.map(each => each.hash)")
    assert set(linked) == {f"#trial-{id}" for id in ran}
    page.locator(".spans td.fail[data-column='sync landed'] a").first.click()
    expect(page.locator(":target .kill")).to_contain_text("SIGKILL at payments:applied")
    expect(page.locator(":target")).to_be_in_viewport()


def test_breakers_and_outcomes_of_a_passing_run(visit, passing):
    page = visit(passing)
    modes = ("sync", "async", "exit")
    assert table_behind(page, "Outcomes") == [[mode, "1", "0", "0"] for mode in modes]
    assert [row[-1] for row in table_behind(page, "Breaker trips")] == ["3", "3", "3"]
    events = table_behind(page, "rate_limit_all under sync")
    states = [what for _, name, what in events if name == "arxiv" and what in ("open", "closed")]
    assert states[-2:] == ["open", "closed"]
    expect(page.locator(".breaker").first.locator(".window")).to_have_count(3)


def test_wasted_tokens_are_priced(visit, failing):
    (use,) = failing.trial("replayed", "exit")["tokens"].values()
    wasted = {row[0]: row[2:] for row in table_behind(visit(failing), "Wasted tokens")}
    assert use["wasted"] > 0
    assert wasted["exit"] == [str(use["wasted"]), f"{use['wasted'] / 1000:g}"]
    assert wasted["async"] == ["0", "0"]


def test_charts_follow_the_theme(visit, passing):
    page = visit(passing)
    colours = """text => [getComputedStyle(text).fill, getComputedStyle(document.body).color]"""
    light = page.locator(".chart text").first.evaluate(colours)
    page.emulate_media(color_scheme="dark")
    dark = page.locator(".chart text").first.evaluate(colours)
    assert light[0] == light[1] != dark[1] == dark[0]


def test_markup_stays_text(visit, failing, markup):
    page = visit(failing)
    page.evaluate(OPEN_ALL)
    expect(page.locator("img")).to_have_count(0)
    expect(page.locator("script")).to_have_count(1)
    expect(page.get_by_role("rowheader", name=markup)).to_have_count(1)
    expect(page.locator(".node-unsafe title", has_text=markup)).to_have_count(1)
    expect(page.locator("#tokens svg text", has_text=markup[:41])).to_have_count(1)
    timeline = page.locator(f"#trial-{failing.trial(markup, 'sync')['id']}")
    traceback = timeline.locator("pre", has_text="Traceback")
    expect(traceback).to_contain_text(f"ValueError: {markup} \\x00\\x1b[31m")


@pytest.mark.parametrize("run", ["failing", "shop"])
def test_the_outcomes_chart_has_the_failures_of_the_header(request, visit, run):
    page = visit(request.getfixturevalue(run))
    failed = sum(int(row[3]) for row in table_behind(page, "Outcomes"))
    expect(page.locator("header")).to_contain_text(f": {failed} fail")
    expect(page.locator(".trial > summary:has(.fail)", has_text="recovered")).to_have_count(0)


def test_an_answer_is_not_shown_as_its_number(visit, shop):
    timeline = visit(shop).locator(".timeline").first
    given = timeline.locator("li", has_text="the caller gives approve").first
    expect(given.locator("summary")).to_contain_text("the scenario's 1st answer")
    expect(given.locator("pre")).to_contain_text("A-17")
    expect(given.locator("pre")).to_contain_text("value is not saved")
    assert '"answer"' not in html.unescape(shop.read("report.html"))


@pytest.mark.parametrize("run", ["passing", "shop"])
def test_recovery_is_a_histogram_with_a_key_however_many_trials_there_are(request, visit, run):
    chart = visit(request.getfixturevalue(run)).get_by_role("img", name="Recovery time")
    expect(chart).to_contain_text("Height: trials (the tallest bar is")
    shapes = chart.locator("[style*='--accent']")
    outlines = shapes.evaluate_all(
        """all => all.map(shape => shape.href ? document.querySelector(shape.href.baseVal) : shape)
            .map(shape => shape.getAttribute('d'))"""
    )
    assert len(outlines) >= 3
    assert not any("C" in outline for outline in outlines)


def test_a_timeline_has_a_key_to_each_of_its_marks(visit, failing):
    page = visit(failing)
    page.evaluate(OPEN_ALL)
    looks = """all => all.map(each => getComputedStyle(each, '::before'))
        .map(mark => `${mark.content} ${mark.color}`)"""
    timelines = page.locator(".trial-body:has(.timeline)").all()
    assert timelines
    for timeline in timelines:
        marks = timeline.locator(".timeline li").evaluate_all(looks)
        assert set(marks) <= set(timeline.locator(".marks span").evaluate_all(looks))
    doubled = page.locator(f"#trial-{failing.trial('late-kill', 'exit')['id']} .marks")
    expect(doubled).to_contain_text("repeated side effect")


def test_the_last_scenario_of_a_long_suite_keeps_its_chart_and_timeline(
    visit, passing, copy_of, monkeypatch, markup
):
    saved, results = copy_of(passing), passing.results
    names = [f"suite{number}" for number in range(8)]
    record = results["scenarios"][0]
    results["scenarios"] = [record | {"name": n, "description": n + markup} for n in names]
    results["trials"] = [
        trial | {"scenario": name, "id": name + trial["id"]}
        for name in names
        for trial in results["trials"]
    ]
    monkeypatch.setattr("graphchaos_reports.page._PASSING_TIMELINE_BYTES", 1)
    saved.render(results)
    page, last = visit(saved), names[-1]
    assert page.locator("#breakers figure").count() < 3 * len(names)
    expect(page.locator("#breakers figure", has_text=last).first).to_contain_text(last + markup)
    row = page.locator(".modes tr", has_text=last)
    expect(row.locator(".description")).to_have_text(last + markup)
    row.locator("a").last.click()
    expect(page.locator(":target .timeline")).to_be_visible()


def test_a_phone_shows_the_failing_modes_without_scrolling(visit, failing):
    totals = visit(failing, width=390).locator("#mode-totals > span")
    expect(totals).to_contain_text(["sync fail", "async pass", "exit fail"])
    for total in totals.all():
        expect(total).to_be_in_viewport(ratio=1)


def test_backticks_in_a_fix_become_code_and_the_rest_stays_text(visit, failing, copy_of):
    saved, results = copy_of(failing), failing.results
    for finding in results["briefs"]:
        finding["fix"] = "Set `<b>retry_on</b>`, not <i>this</i>."
    saved.render(results)
    fix = visit(saved).locator(".fix").first
    expect(fix).to_have_text("Set <b>retry_on</b>, not <i>this</i>.")
    expect(fix.locator("code")).to_have_text("<b>retry_on</b>")
