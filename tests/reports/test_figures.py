"""The price of durability, and the pandas frames."""

import pandas as pd
import pytest

from graphchaos_reports import breakers
from graphchaos_reports.durability import prices
from graphchaos_reports.folder import SavedRun
from graphchaos_reports.tables import events_frame, trials_frame


def priced(run):
    return {price.scenario: price for price in prices(run)}


def passed(run, scenario):
    return [each.mode for each in priced(run)[scenario].modes if each.passed]


def test_a_known_failure_or_an_unproven_trial_is_no_pass(failing):
    run = SavedRun(failing.path)
    assert passed(run, "replayed") == ["sync", "async", "exit"]
    assert passed(run, "late-kill") == passed(run, "known") == ["sync", "async"]
    assert passed(run, "unfired") == passed(run, "no-such-point") == []


def test_writes_stand_beside_the_work_that_they_saved(failing):
    price = priced(SavedRun(failing.path))["late-kill"]
    sync, _, exit = price.modes
    assert sync.writes > exit.writes > 0
    assert [mode.redone for mode in price.modes] == [0, 0, 1]
    assert [price.saved(mode)[0] for mode in price.modes] == [1, 1, 0]


def test_modes_are_compared_only_on_faults_that_all_of_them_had(exploration):
    run = SavedRun(exploration.path)
    labels = [{t["label"] for t in trials} for trials in run.grid["checkout"].values()]
    shared = set.intersection(*labels) - {"no faults"}
    for trial in run.trials:
        trial["redone"] = 1
    (price,) = prices(run)
    assert len(labels[0]) > len(shared) + 1
    assert [mode.redone for mode in price.modes] == [len(shared)] * 3


def test_a_mode_with_untried_trials_has_not_passed(passing):
    run = SavedRun(passing.path)
    assert passed(run, "rate_limit_all") == ["sync", "async", "exit"]
    run.results["explorations"] = [{"scenario": "rate_limit_all", "untried": ["exit: kill"]}]
    assert passed(run, "rate_limit_all") == ["sync", "async"]


def test_the_trials_frame_keeps_null_apart_from_zero(failing):
    frame = trials_frame(failing.results).set_index("id")
    assert len(frame) == len(failing.results["trials"])
    twice, once = (frame.loc[failing.trial("late-kill", m)["id"]] for m in ("exit", "sync"))
    assert (twice.effects, twice.duplicates, twice.checks) == (2, 1, ["no_duplicate_effects"])
    assert (once.effects, once.duplicates, once.checks) == (1, 0, [])
    assert pd.isna(once.breaker_trips)
    assert pd.isna(once.tokens)
    assert list(trials_frame({"trials": []}).set_index("id")) == list(frame)


def test_the_events_frame_is_indexed_as_evidence_is(failing, markup):
    trial = failing.trial("late-kill", "exit")
    frame = events_frame(failing.path / trial["history"])
    cited = frame.loc[[each["event"] for each in trial["findings"][0]["evidence"]]]
    assert cited[cited.type == "effect"].process.tolist() == [1, 2]
    errors = events_frame(failing.path / failing.trial(markup, "sync")["history"]).error.dropna()
    assert markup in errors.iloc[-1]


def test_a_bad_history_names_its_file_and_line(tmp_path):
    (tmp_path / "h.jsonl").write_text('{"type": "point", "t": 0}\n[]\n')
    with pytest.raises(ValueError, match=r"h\.jsonl:2: not an event"):
        events_frame(tmp_path / "h.jsonl")


@pytest.mark.parametrize(
    ("fault", "struck", "end"),
    [({}, [1, 2], None), ({"path": "/a"}, [1], None), ({"times": 2}, [1, 2], 2), ({}, [1], 1)],
)
def test_a_fault_with_no_window_ends_only_if_it_was_spent_or_healed(fault, struck, end):
    events = [{"type": "request", "t": n, "id": n, "service": "news"} for n in (1, 2)]
    events += [
        {"type": "fault", "t": n, "fault": 0, "request": n, "service": "news"} for n in struck
    ]
    assert breakers._windows(events, {"faults": [fault]}, "news") == [(1, end)]
