"""Runs that are huge, partial, damaged or compared."""

import json
import re
import subprocess
import sys

import pytest


def test_5000_trials_fit_in_10_mb_and_the_page_says_what_it_left_out(exploration, copy_of):
    saved, results = copy_of(exploration), exploration.results
    real = results["trials"]
    failed = [trial for trial in real if trial["verdict"] == "fail" and not trial["same_as"]]
    copies = [failed[n % len(failed)] | {"id": f"copy{n}"} for n in range(5000 - len(real))]
    results["trials"] = copies + real
    results["explorations"][0]["crash_map"] *= 100
    # If this one were read, the page would say that it is missing.
    next(trial for trial in real if trial["verdict"] == "pass")["history"] = "histories/gone.jsonl"
    page = saved.render(results)
    assert (saved.path / "report.html").stat().st_size < 10_000_000
    left_out = re.search(r"timelines of ([\d,]+) trials are left out", page)[1]
    ran = sum(not trial["same_as"] for trial in results["trials"])
    assert int(left_out.replace(",", "")) + page.count('class="trial-body"') == ran
    assert re.search(r"Left out: [\d,]+ points", page)
    assert f'id="trial-{results["explorations"][0]["causes"][0]["trial"]}"' in page
    assert "missing" not in page
    assert saved.read("junit.xml").count("<testcase") == 5000


def test_a_long_history_keeps_its_evidence(failing, copy_of):
    saved, results = copy_of(failing), failing.results
    id = failing.trial("late-kill", "exit")["id"]
    (trial,) = results["trials"] = [each for each in results["trials"] if each["id"] == id]
    lines = saved.read(trial["history"]).splitlines()
    filler = [next(line for line in lines if '"node_started"' in line)] * 2000
    (saved.path / trial["history"]).write_text(
        "\n".join([*filler, *lines[:-1], *filler, lines[-1]])
    )
    for evidence in trial["findings"][0]["evidence"]:
        evidence["event"] += len(filler)
    page = saved.render(results)
    assert re.search(r"[\d,]+ rows left out; see histories/", page)
    assert "copy 1:" in page
    assert "copy 2:" in page


def test_a_bad_history_is_a_note(passing, copy_of, tmp_path):
    saved, results = copy_of(passing), passing.results
    trials = results["trials"]
    files = [saved.path / trial["history"] for trial in trials]
    outside = tmp_path / "outside.jsonl"
    outside.write_text(files[0].read_text().replace("wikipedia", "private"))
    trials[0]["history"] = "../outside.jsonl"
    trials[1]["history"] = str(outside)
    files[2].unlink()
    files[2].symlink_to(outside)
    files[3].unlink()
    files[4].write_bytes(b'{"type": "trial_started", "t": 0}\n\xff')
    files[5].write_text(json.dumps({"type": "request", "t": 0}))
    page = saved.render(results)
    assert "private" not in page
    assert page.count("outside the run folder") == 3
    for note in (".jsonl: missing", ".jsonl:2: not an event", "an event is damaged"):
        assert note in page
    assert "the history of 6 trials is missing or damaged" in page


@pytest.mark.parametrize(
    ("change", "headline"),
    [
        ({"complete": False, "verdict": "inconclusive"}, "INCONCLUSIVE (incomplete)"),
        ({"shard": "1/2"}, "PASS (shard 1/2)"),
        ({"trials": [], "verdict": "inconclusive"}, "INCONCLUSIVE"),
    ],
)
def test_a_partial_run_is_marked(passing, copy_of, change, headline):
    saved = copy_of(passing)
    page = saved.render(passing.results | change)
    assert f"<h1>{headline}</h1>" in page
    assert 'class="alert' in page
    assert headline in saved.read("summary.md")


def test_what_a_budget_left_untried_is_named(exploration, copy_of):
    results = exploration.results
    results["explorations"][0]["untried"] = ["exit: kill at=node:ship:end"]
    saved = copy_of(exploration)
    page = saved.render(results)
    assert "Not covered: 1 of" in page
    assert "node:ship:end" in page
    assert "Not covered" in saved.read("summary.md")


def test_with_a_baseline_the_verdict_is_the_comparisons(failing, copy_of):
    trial = failing.trial("late-kill", "sync")
    change = {"kind": "better", "scenario": "late-kill", "durability": "sync"}
    change |= {"trial": trial["id"], "message": "gone: completes"}
    comparison = {"against": "old.json", "verdict": "pass", "changes": [change]}
    saved = copy_of(failing)
    page = saved.render(failing.results | {"comparison": comparison})
    assert "<h1>PASS against the baseline</h1>" in page
    assert f'<a href="#trial-{trial["id"]}">gone: completes</a>' in page
    assert "2 findings" in page
    assert "| better | late-kill | sync | gone: completes | 1 |" in saved.read("summary.md")


def test_the_package_is_light_and_stands_alone(passing, copy_of):
    program = """
import sys, graphchaos_reports
assert not {"pandas", "matplotlib", "jinja2"} & sys.modules.keys()
graphchaos_reports.render(sys.argv[1])
assert not {"graphchaos", "graphchaos_fakes", "matplotlib.pyplot"} & sys.modules.keys()
"""
    saved = copy_of(passing)
    (saved.path / "matplotlibrc").write_text("text.usetex: True\nsvg.fonttype: path\n")
    subprocess.run([sys.executable, "-c", program, "."], cwd=saved.path, check=True, timeout=300)
    assert ">1 recovered</text>" in saved.read("report.html")
