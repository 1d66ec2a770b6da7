"""What the families order, store and checkpointer plan, from histories written by hand."""

import itertools
from types import SimpleNamespace

from graphchaos.faults.checkpoint_error import checkpointer
from graphchaos.faults.order import Order
from graphchaos.faults.order_search import order
from graphchaos.faults.store_search import store
from graphchaos.formats.branches import Fork
from graphchaos.formats.protocol import Waiting
from graphchaos.history import events
from graphchaos.history.log import History
from graphchaos.plugin.strategies import Arrival, Survey
from judging.tape import Tape


def reach(tape, *names):
    for name in names:
        tape.add(events.PointReached(name=name))
    return tape


def planned(family, tape, **more):
    history = History(tape.events)
    arrivals = [Arrival(point, 1) for point in history.of(events.PointReached)]
    scenario = SimpleNamespace(modes=["sync"], services=more.get("services", {}))
    survey = Survey(history, "sync", arrivals, scenario=scenario, **more)
    return [addition.fault.label() for addition in family.plan(survey)]


def counting(names):
    """They are added to the graph in this order, and run in that of their names."""
    tape = reach(Tape(), "checkpoint:0:before")
    ranks = [[place, 0] for place in range(len(names))]
    tape.add(events.Branched(branches=list(names), ranks=ranks, step=1))
    for name in sorted(names):
        reach(tape, f"node:{name}:start").stores("get", "n", None, name).stores("put", "n", 1, name)
    return tape


def test_every_order_of_a_small_fan_out_is_tried_with_a_pause_before_each_call():
    labels = set(planned(order, counting("ABC")))
    assert labels > {f"order first={','.join(each)}" for each in itertools.permutations("ABC")}
    assert labels > {f"order first={n} pause={n}:{call}" for n in "ABC" for call in (1, 2)}


def test_a_large_fan_out_gets_the_same_sample_whatever_its_nodes_are_called():
    names, others = "ABCDEFGHIJKL", "ZYXWVUTSRQPO"
    labels = planned(order, counting(names))
    renamed = [label.translate(str.maketrans(names, others)) for label in labels]
    assert renamed == planned(order, counting(others))
    assert len(labels) == 22


def test_nothing_parallel_and_no_store_add_no_trial():
    tape = reach(Tape(), "node:a:start").charge()
    assert planned(order, tape) == planned(store, tape) == []


def test_two_seeds_put_every_branch_before_every_other():
    def started(seed):
        schedule = Order(type="order", seed=seed, overlap=False).schedule(0, lambda: None)
        waiting = [Waiting(n, (Fork(f"w[{n}]", (0, n)),), "start") for n in range(9)]
        while waiting:
            waiting.remove(chosen := schedule.choose(waiting))
            yield chosen.id

    assert list(started(1)) == list(started(2))[::-1] != list(started(3))


def test_a_sleeper_holds_the_others_back_but_not_for_ever():
    schedule = Order(type="order", first=["a"]).schedule(0, lambda: None)
    other = Waiting(0, (Fork("b", (1, 0)),), "start")
    naps = (Waiting(n, (Fork("a", (0, 0)),), "sleep", 1.0) for n in range(1, 5))
    assert [schedule.choose([other, nap]).kind for nap in naps] == ["sleep"] * 3 + ["start"]


def test_a_call_that_waits_for_its_database_keeps_its_turn():
    schedule = Order(type="order").schedule(0, lambda: None)
    waiting = [Waiting(0, (Fork("a", (0, 0)),), "busy"), Waiting(1, (Fork("b", (1, 0)),), "call")]
    assert schedule.choose(waiting) is None


def test_the_store_fails_at_each_lines_first_and_last_call_unless_the_name_is_taken():
    tape = counting("ABC")
    assert [label.split()[0] for label in planned(store, tape)] == ["status", "status", "reset"] * 2
    assert planned(store, tape, services={"store": object()}) == []


def test_only_the_writes_after_an_effect_and_at_the_ends_fail():
    tape = reach(Tape(), "checkpoint:-1:before", "writes:look:before", "checkpoint:0:before")
    reach(tape.node("pay").charge(), "writes:pay:before", "writes:pay:after", "checkpoint:1:before")
    reach(tape, "writes:pack:before", "checkpoint:2:before")
    points = {
        label.partition("at=")[2].removesuffix(":before") for label in planned(checkpointer, tape)
    }
    assert points == {"checkpoint:-1", "writes:pay", "checkpoint:1", "checkpoint:2"}
