"""The gate's rules, on made-up results. Each is checked through a saved baseline file too."""

import pytest

from graphchaos import UsageError
from graphchaos.formats.results import Exploration, Finding, Run, ScenarioRecord, Trial
from graphchaos.runs.compare import baseline_text, compare_runs
from graphchaos.runs.folder import read_run
from graphchaos.runs.verdict import conclude


def twice(**fields):
    stated = {"service": "payments", "node": "charge"} | fields
    return Finding(check="no_duplicate_effects", message="charged twice", **stated)


def custom(name):
    return Finding(check="custom", message="", expected=f"{name} raises no AssertionError")


def trial(*findings, id="written", mode="sync", kinds=("kill",), extra=0, **fields):
    failed = any(not finding.known for finding in findings)
    verdict = "fail" if failed else "inconclusive" if fields.get("reasons") else "pass"
    stated = {"scenario": "shop", "verdict": verdict, "duplicates": {"payments": extra}} | fields
    faults = [{"type": kind} for kind in kinds]
    return Trial(id=id, label=id, durability=mode, faults=faults, findings=findings, **stated)


def explored(id, *kinds):
    return trial(id=id, kinds=("kill", *kinds), explored=True)


def run(*trials, **fields):
    calm = trial(id="calm", kinds=(), baseline=True)
    made = Run(verdict="pass", network="direct", trials=[calm, *trials], **fields)
    conclude(made)
    return made


KNOWN = twice(known=True)
UNFIRED = {"reasons": ["the fault never fired"]}
OTHER = trial(id="other", mode="exit")
SHOP = [ScenarioRecord(name="shop", modes=["sync"])]
SEARCH = [trial(), explored("k", "kill"), explored("s", "status")]
LOST = Finding(check="no_lost_effects", message="", service="mail")

CASES = {
    "unchanged": (run(trial()), run(trial()), "pass", None),
    "an old failure": (run(trial(twice(), extra=1)), run(trial(twice(), extra=1)), "pass", None),
    "a mended failure": (run(trial(twice(), extra=1)), run(trial()), "pass", "gone: no_dup"),
    "a new finding": (run(trial()), run(trial(twice())), "fail", "(payments in charge)"),
    "the same check in another node": (
        run(trial(twice())), run(trial(twice(node="refund"))), "fail", "payments in refund",
    ),
    "another custom check": (run(trial(custom("a"))), run(trial(custom("b"))), "fail", "b raises"),
    "more duplicates": (
        run(trial(twice(), extra=1)), run(trial(twice(), extra=2)), "fail", "1 → 2",
    ),
    "more duplicates of a known failure": (
        run(trial(KNOWN, extra=1)), run(trial(KNOWN, extra=2)), "fail", "1 → 2",
    ),
    "more lost effects": (
        run(trial(LOST, lost={"mail": 1})), run(trial(LOST, lost={"mail": 2})), "fail", "1 → 2",
    ),
    "a new finding declared as known": (run(trial()), run(trial(KNOWN)), "fail", "new: no_dup"),
    "a known failure taken off the list": (
        run(trial(KNOWN)), run(trial(twice())), "fail", "no longer a known failure",
    ),
    "an old failure put on the list": (run(trial(twice())), run(trial(KNOWN)), "pass", None),
    "a failure with no finding": (run(trial()), run(trial(verdict="fail")), "fail", "now fails"),
    "a missing mode": (run(trial(), OTHER), run(trial()), "fail", "missing"),
    "a missing scenario": (
        run(trial(), trial(id="x", scenario="mailer")), run(trial()), "fail", "missing",
    ),
    "a new scenario with a known failure": (
        run(trial()), run(trial(), trial(KNOWN, id="x", scenario="mailer", extra=1)),
        "pass", "new known failure",
    ),
    "an edited fault that passes": (run(trial()), run(trial(id="edited")), "pass", "no longer run"),
    "an edited fault that fails": (
        run(trial(twice())), run(trial(twice(), id="edited")), "fail", "new: no_dup",
    ),
    "an edited fault with the same known failure": (
        run(trial(KNOWN, extra=1)), run(trial(KNOWN, id="edited", extra=1)), "pass", "no longer",
    ),
    "an edited fault with more known duplicates": (
        run(trial(KNOWN, extra=1)), run(trial(KNOWN, id="edited", extra=3)), "fail", "1 → 3",
    ),
    "an edited fault with a new known failure": (
        run(trial()), run(trial(KNOWN, id="edited")), "fail", "new: no_dup",
    ),
    "all faults taken out": (run(trial()), run(), "inconclusive", "no longer run"),
    "run in place of explore": (run(*SEARCH), run(trial()), "inconclusive", "2 trials no longer"),
    "a narrower search": (run(*SEARCH), run(*SEARCH[:2]), "inconclusive", "1 trial no longer"),
    "a shallower search": (
        run(*SEARCH, explored("kk", "kill", "kill")), run(*SEARCH), "inconclusive", "no longer",
    ),
    "a search that its budget cut short": (
        run(*SEARCH, explored("k2", "kill")),
        run(*SEARCH, explorations=[Exploration(scenario="shop", untried=["sync: k2"])]),
        "inconclusive", "no longer",
    ),
    "a point that the graph no longer has": (
        run(*SEARCH, explored("k2", "kill")), run(*SEARCH), "pass", "1 trial no longer run",
    ),
    "newly inconclusive": (
        run(trial(), OTHER), run(trial(**UNFIRED), OTHER), "inconclusive", "now inconclusive",
    ),
    "still inconclusive": (
        run(trial(**UNFIRED), OTHER), run(trial(**UNFIRED), OTHER), "pass", "still inconclusive",
    ),
    "nothing but inconclusive": (
        run(trial(**UNFIRED)), run(trial(**UNFIRED)), "inconclusive", "proved nothing",
    ),
    "an old failure that hides a new doubt": (
        run(trial(twice())), run(trial(twice(), **UNFIRED)), "inconclusive", "now inconclusive",
    ),
    "newly skipped": (
        run(trial(), OTHER), run(trial(verdict="skipped"), OTHER), "inconclusive", "now skipped",
    ),
    "a problem with the whole run": (
        run(trial()), run(trial(), problems=["The budget ran out."]), "inconclusive", "budget",
    ),
    "a shard that lacks another's trials": (
        run(*SEARCH), run(trial(), shard="1/2", scenarios=SHOP, command="explore"),
        "pass", "only shard 1/2",
    ),
    "a shard of run in place of explore": (
        run(*SEARCH), run(trial(), shard="1/2", scenarios=SHOP), "inconclusive", "did not",
    ),
    "a shard with a mode missing from its plan": (
        run(trial(), OTHER), run(trial(), shard="1/2", scenarios=SHOP), "fail", "missing",
    ),
    "a baseline made from one shard": (
        run(trial(), shard="1/2", scenarios=SHOP), run(trial()), "inconclusive", "not a whole run",
    ),
}  # fmt: skip


@pytest.mark.parametrize(("old", "new", "verdict", "words"), CASES.values(), ids=CASES)
def test_the_gate(old, new, verdict, words, tmp_path):
    def saved(run):
        (tmp_path / "baseline.json").write_text("".join(baseline_text(run)))
        return read_run(tmp_path / "baseline.json")

    for pair in ((old, new), (saved(old), new), (saved(old), saved(new))):
        comparison = compare_runs(*pair, "old")
        messages = [change.message for change in comparison.changes]
        assert comparison.verdict == verdict, messages
        assert any(words in message for message in messages) if words else not messages


def test_an_interrupted_run_is_neither_a_pass_nor_a_baseline():
    whole, cut = run(trial(), OTHER), run(trial(), complete=False)
    assert compare_runs(whole, cut, "old").verdict == "inconclusive"
    assert compare_runs(cut, whole, "old").verdict == "inconclusive"


def test_time_gates_only_when_asked():
    def took(seconds):
        return run(trial(recovery_s=seconds, outcome="recovered" if seconds else "degraded"))

    assert compare_runs(took(1), took(9), "old").verdict == "pass"
    assert compare_runs(took(1), took(1.4), "old", 1.5).verdict == "pass"
    assert compare_runs(took(0.001), took(0.01), "old", 1.5).verdict == "pass"
    assert compare_runs(took(1), took(1.6), "old", 1.5).verdict == "fail"
    assert compare_runs(took(1), took(None), "old", 1.5).verdict == "fail"
    assert compare_runs(run(trial()), took(1), "old", 1.5).verdict == "inconclusive"
    assert compare_runs(took(1), run(trial()), "old", 1.5).verdict == "inconclusive"
    for ratio in (0.5, float("nan")):
        with pytest.raises(UsageError, match="at least 1"):
            compare_runs(took(1), took(1), "old", ratio)


def test_what_a_family_finds_is_a_note_until_a_baseline_has_tried_it():
    def stopped(id, *findings):
        return trial(*findings, id=id, kinds=("kill", "cancel"), explored=True)

    new = run(*SEARCH, stopped("a"), stopped("b", LOST))
    plain = compare_runs(run(*SEARCH), new, "old")
    assert plain.verdict == "pass"
    assert "did not try" in plain.changes[0].message
    assert compare_runs(run(*SEARCH, stopped("a")), new, "old").verdict == "fail"
