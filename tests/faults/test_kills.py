import pytest

from graphchaos.history.events import ProcessEnded, TurnStarted
from support import AGENTS, MODES, checks, one_node, states

SHAPES = ["linear", "alinear", "functional", "afunctional"]


def shop(graph, *faults, input="{amount: 100}", more=""):
    return (
        f"graph: {AGENTS}/shop.py:{graph}\ninput: {input}\nservices: payments\n"
        f"answers: {{approve: true}}\nfaults: [{', '.join(faults)}]\n{more}\n"
    )


def kill(at, more=""):
    return f'{{type: kill, at: "{at}", {more}}}'


def charges(by_mode):
    return [by_mode[mode].trial.effects["payments"] for mode in MODES]


def hows(judged):
    return [start.how for start in judged.history.of(TurnStarted)]


@pytest.mark.parametrize("graph", SHAPES)
def test_a_kill_in_a_later_node_repeats_the_charge_only_under_exit(lab, graph):
    by_mode = lab.modes(shop(graph, kill("node:pack:start")))
    assert charges(by_mode) == [1, 1, 2]
    assert [checks(by_mode[mode]) for mode in MODES] == [[], [], ["no_duplicate_effects"]]
    assert [by_mode[mode].trial.restarts_from_scratch for mode in MODES] == [0, 0, 1]
    assert by_mode["exit"].trial.findings[0].node == "charge"


@pytest.mark.parametrize("graph", ["linear", "alinear"])
def test_lost_writes_repeat_it_under_async_too(lab, graph):
    assert charges(lab.modes(shop(graph, kill("node:pack:start", "writes: lost")))) == [1, 2, 2]


def test_the_kill_is_a_real_sigkill_of_another_process(lab):
    judged = lab.one(shop("linear", kill("payments:applied")))
    ended = [(end.code, end.cause) for end in judged.history.of(ProcessEnded)]
    assert ended == [(-9, "killed"), (0, "stopped")]
    assert (judged.trial.kills, judged.trial.node_runs) == (1, {"charge": 2, "pack": 1})


@pytest.mark.parametrize(("input", "right"), [("{amount: 1}", 2), ("{amount: 1, key: A}", 1)])
def test_only_a_key_survives_a_kill_before_the_reply(lab, input, right):
    assert charges(lab.modes(shop("linear", kill("payments:applied"), input=input))) == [right] * 3


def test_a_kill_before_the_service_acts_applies_nothing(lab):
    trial = lab.one(shop("linear", kill("payments:received"))).trial
    assert (trial.verdict, trial.effects, trial.requests) == (
        "pass",
        {"payments": 1},
        {"payments": 2},
    )


@pytest.mark.parametrize(("writes", "right"), [("landed", 1), ("lost", 2)])
def test_pending_writes_race_the_checkpoint_even_under_sync(lab, writes, right):
    judged = lab.one(shop("linear", kill("checkpoint:1:before", f"writes: {writes}")))
    assert judged.trial.effects["payments"] == right
    assert states(judged)[-1]["done"] == ["charge", "pack"]


def test_death_before_the_first_checkpoint_starts_from_scratch(lab):
    judged = lab.one(shop("linear", kill("checkpoint:-1:before")))
    assert (judged.trial.verdict, hows(judged)) == ("pass", ["input", "scratch"])


def test_a_stored_interrupt_is_answered_without_asking_again(lab):
    for judged in lab.modes(shop("with_approval", kill("interrupt:approve"))).values():
        assert hows(judged) == ["input", "answer"]
        assert judged.trial.node_runs == {"approve": 2, "charge": 1, "pack": 1}


def test_a_static_breakpoint_is_a_point_and_is_continued(lab):
    trial = lab.one(shop("with_breakpoint", kill("interrupt:charge"))).trial
    assert (trial.verdict, trial.node_runs) == ("pass", {"charge": 1, "pack": 1})


@pytest.mark.parametrize("at", ["node:inner/note:start", "checkpoint:inner:1:after"])
def test_points_inside_a_subgraph(lab, at):
    trial = lab.one(shop("subgraph", kill(at))).trial
    assert (trial.verdict, trial.node_runs["inner/charge"]) == ("pass", 1)


@pytest.mark.parametrize("graph", ["fan_out", "afan_out"])
def test_siblings_run_as_far_as_they_can_before_the_kill(lab, graph):
    trial = lab.one(shop(graph, kill("node:item:start"))).trial
    assert (trial.verdict, trial.node_runs) == ("pass", {"item": 3, "pack": 1})


def test_a_kill_in_a_later_turn_leaves_the_earlier_ones_alone(lab):
    text = shop("linear", kill("node:pack:start", "turn: 2")).replace(
        "input: {amount: 100}", "inputs: [{amount: 1}, {amount: 2}, {amount: 3}]"
    )
    by_mode = lab.modes(text)
    assert charges(by_mode) == [3, 3, 4]
    assert hows(by_mode["exit"]) == ["input", "input", "scratch", "input"]
    assert states(by_mode["exit"])[-1]["done"] == ["charge", "pack"] * 3


def test_arrivals_are_counted_across_restarts(lab):
    faults = kill("payments:applied"), kill("payments:applied", "nth: 2")
    trial = lab.one(shop("linear", *faults)).trial
    assert (trial.kills, trial.effects, trial.duplicates) == (2, {"payments": 3}, {"payments": 2})


def test_one_slot_of_concurrency_does_not_starve_the_writes(lab):
    for graph in ("fan_out", "afan_out"):
        text = shop(
            graph, kill("node:pack:end", "writes: lost"), more="config: {max_concurrency: 1}"
        )
        assert lab.one(text).trial.verdict == "pass"


def test_a_point_that_only_other_modes_have_is_skipped(lab):
    trial = lab.one(shop("linear", kill("writes:charge:after")), "exit").trial
    assert trial.verdict == "skipped"


def test_a_point_that_no_mode_has_is_inconclusive(lab):
    trial = lab.one(shop("linear", kill("writes:charg:after")), "exit").trial
    assert trial.verdict == "inconclusive"
    assert "never fired" in trial.reasons[0]


def test_a_lost_kill_loses_writes_wherever_it_is_listed(lab):
    lost = kill("node:pack:start", "writes: lost")
    assert (
        lab.one(shop("linear", kill("node:pack:end"), lost), "async").trial.effects["payments"] == 2
    )
    conflicting = lab.one(shop("linear", kill("writes:pack:after"), lost), "async").trial
    assert (conflicting.verdict, "List kills" in conflicting.reasons[0]) == ("inconclusive", True)


def test_a_kill_counts_none_of_a_second_users_arrivals(lab):
    faults = "[{type: users}, {type: kill, at: 'writes:work:before'}]"
    judged = lab.one(f"{one_node(lab, 'pass')}faults: {faults}")
    assert [fault["fired"] for fault in judged.trial.faults] == [1, 1]
    assert judged.trial.kills == 1 and not judged.trial.doubts
