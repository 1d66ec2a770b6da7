"""The crash map agrees with its sentences, and with the timelines that it opens."""

import re

from playwright.sync_api import expect

from graphchaos_reports.map_cells import completed

STATES = "all => all.map(each => each.className.split(' ')[0])"


def column(page, number):
    return page.eval_on_selector_all(f".grid tbody td:nth-of-type({number})", STATES)


def cells_at(results, point):
    search = completed(results["explorations"][0], results["trials"])
    return next(row["cells"] for row in search["crash_map"] if row["point"] == point)


def test_slow_saves_with_no_write_pending_show_what_fast_saves_do(visit, shop):
    page = visit(shop)
    assert shop.results["explorations"][0]["columns"][4:] == ["exit landed", "exit lost"]
    assert "fail" in column(page, 5)
    assert column(page, 6) == column(page, 5)
    colour = "link => getComputedStyle(link).backgroundColor"
    fast, slow = (page.locator(f"[data-column='exit {w}'] a").first for w in ("landed", "lost"))
    assert slow.evaluate(colour) == fast.evaluate(colour)
    expect(slow).to_contain_text(re.compile("duplicated.*create charge.*inferred"))


def test_a_kill_that_was_skipped_borrows_no_result(shop):
    results = shop.results
    kill = {"type": "kill", "at": "payments:applied", "writes": "lost"}
    skipped = {"durability": "exit", "verdict": "skipped", "faults": [kill]}
    assert "exit lost" in cells_at(results, "payments:applied")
    results["trials"].append(results["trials"][-1] | skipped)
    assert "exit lost" not in cells_at(results, "payments:applied")


def test_the_only_counts_of_points_are_those_of_the_rows(visit, shop):
    page = visit(shop)
    sentence = page.locator("#crash-map .conclusion", has_text="charge can run twice").inner_text()
    assert "after a kill" in sentence and not re.search(r"\d+ point", sentence)
    expect(page.locator(".spans")).not_to_contain_text(re.compile(r"\d+ point"))


def test_a_cell_opens_the_duplicates_that_it_names_and_explains_another_mode(visit, shop):
    page, borrowed = visit(shop), 0
    for link in page.locator(".spans [data-column] a").all():
        mode = link.evaluate("link => link.closest('td').dataset.column").split()[0]
        timeline = page.locator(link.get_attribute("href"))
        repeated = " ".join(timeline.locator("li.duplicate").all_text_contents())
        for operation in ("create charge", "send mail"):
            assert (operation in repeated) == (operation in link.inner_text())
        ran = re.search(r"under (\w+):", timeline.locator("xpath=../summary").text_content())[1]
        if ran != mode:
            borrowed += 1
            expect(link).to_contain_text(f"inferred from a trial under {ran}")
            why = re.compile(rf"ran under {ran}\..* under .*\b{mode}\b.*same state")
            expect(timeline.locator(".stands-for summary")).to_contain_text(why)
    assert borrowed


def test_a_lost_reply_is_in_the_heading_and_on_the_map(visit, shop):
    page = visit(shop)
    finding = page.locator(".finding", has_text="side effect on payments")
    expect(finding.locator("h3")).to_contain_text("After a kill or a lost reply, charge")
    expect(finding.locator(".triggers")).to_contain_text("With no crash: a lost reply (3 trials)")
    effects = ["create charge on payments", "send mail on mail"]
    expect(page.locator(".replies th[scope=row]")).to_have_text(effects)
    assert page.eval_on_selector_all(".replies td", STATES) == ["fail"] * 3 + ["safe"] * 3
    page.locator(".replies a").first.click()
    expect(page.locator(":target li.duplicate")).to_have_count(2)
    expect(page.locator(":target li.kill")).to_have_count(0)


def test_no_cell_is_safe_in_a_mode_that_fails_with_no_fault(visit, shop, copy_of):
    saved, results = copy_of(shop), shop.results
    findings = next(trial["findings"] for trial in results["trials"] if trial["findings"])
    baseline = next(t for t in results["trials"] if t["baseline"] and t["durability"] == "sync")
    baseline |= {"verdict": "fail", "findings": findings}
    saved.render(results)
    page = visit(saved)
    assert set(column(page, 1) + column(page, 2)) == {"inconclusive", "fail"}
    assert "safe" in column(page, 3)
    mail = page.locator(".replies tr", has_text="send mail").locator("td")
    expect(mail).to_contain_text(["inconclusive", "safe", "safe"])
    expect(page.locator("#crash-map .alert")).to_contain_text("Under sync, this scenario fails")

    baseline["findings"] = [finding | {"known": True} for finding in findings]
    assert cells_at(results, "payments:received")["sync landed"]["state"] == "safe"
