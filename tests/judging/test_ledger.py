"""What a surplus or a missing effect means depends on its cause."""

import pytest

from graphchaos.judging.figures import figures
from graphchaos.judging.judge import judge
from judging.tape import Tape, case

A, B, C, D, E, F = (f"{digit * 8}-0000-4000-8000-{digit * 12}" for digit in "abcdef")
DUPLICATE, LOST, CHANGED = "no_duplicate_effects", "no_lost_effects", "no_changed_effects"
REFUND = {"does": "create refund", "record": {"undoes": True}}


def paying():
    return Tape().node("pay")


def usual():
    return paying().charge(path="/charges").ends().node("tell").mail().ends().returns()


def unsure(**request):
    return paying().applied(path="/charges", **request).lost_reply()


def told(tape):
    return tape.ends().node("tell").mail().ends().returns()


def verdict(tape, first=None, second=None, **keys):
    judgement = judge(case(tape, first or usual(), second, **keys))
    assert not any("crashed" in reason for reason in judgement.reasons), judgement.reasons
    return [finding.check for finding in judgement.findings] or judgement.verdict


SURPLUSES = {
    "another body": (unsure().charge(amount=42, note="again"), [DUPLICATE]),
    "another key": (unsure(key="a").charge(key="b"), [DUPLICATE]),
    "hedged": (
        paying().applied().fault({"type": "reset", "service": "mail"}).charge(n=2),
        [DUPLICATE],
    ),
    "another operation": (unsure().charge(does="transfer", path="/transfers"), "inconclusive"),
    "a refund": (unsure().charge(**REFUND), "pass"),
    "only called a refund": (
        unsure().charge(does="refund", record={"likely": "undoing"}),
        "inconclusive",
    ),
    "a refund, then again": (unsure().charge(**REFUND).charge(), "inconclusive"),
    "another service": (unsure().mail(subject="sorry"), "pass"),
    "settled by a replay": (
        unsure(key="a").send("payments", key="a").reply(replayed=True).charge(amount=7),
        "pass",
    ),
    "a replay that was lost too": (
        unsure(key="a")
        .send("payments", key="a")
        .reply(replayed=True)
        .kill()
        .node("pay")
        .charge(n=7),
        [DUPLICATE],
    ),
    "the reply was kept": (paying().charge().ends().kill().node("fee").charge(amount=7), "pass"),
    "a cancelled task": (
        paying().refused().charge().ends("cancelled").node("fee").charge(amount=7),
        [DUPLICATE],
    ),
    "the first was the odd one": (
        paying().applied(amount=43).kill().node("pay").charge(),
        [DUPLICATE],
    ),
}


@pytest.mark.parametrize(("tape", "wanted"), SURPLUSES.values(), ids=SURPLUSES)
def test_a_surplus(tape, wanted):
    assert verdict(told(tape)) == wanted


@pytest.mark.parametrize("field", ["attempt", "tries", "n"])
@pytest.mark.parametrize(("key", "wanted"), [("a", "pass"), (None, [CHANGED])])
def test_a_count_of_tries_is_known_by_the_key_and_not_by_its_name(field, key, wanted):
    first = told(paying().charge(key=key, amount=42, **{field: 1}))
    retried = paying().refused(503, "payments", key=key).charge(key=key, amount=42, **{field: 2})
    assert verdict(told(retried), first) == wanted


def test_an_unclear_surplus_names_both_requests():
    [reason] = judge(case(told(unsure().charge(does="pay", path="/v1/pay")), usual())).reasons
    assert "/v1/pay was applied while the outcome of payments GET /charges" in reason


def test_an_apology_is_listed_and_each_failure_may_have_one():
    tape = Tape().refused().mail(subject="sorry").returns().next_turn()
    tape.refused().mail(subject="sorry").returns()
    assert verdict(tape, Tape().returns()) == "pass"
    assert figures(case(tape))["extra"] == ['mail send (subject="sorry")']
    assert verdict(tape.next_turn().mail(subject="sorry").returns(), Tape().returns()) == [
        DUPLICATE
    ]


def orders(first, second, *paid):
    tape = Tape().node("open").mail(order=first).mail(order=second).ends()
    for number, order in enumerate(paid):
        tape.node(f"pay{number}").charge(order=order).ends()
    return tape


@pytest.mark.parametrize(
    ("paid", "wanted"),
    [
        ((E, F), "pass"),
        ((F, E), "pass"),
        ((E, E), [DUPLICATE, LOST]),
        ((E, A), [CHANGED]),
        ((E, None), [CHANGED]),
        ((E, "unknown"), [CHANGED]),
    ],
)
def test_ids_keep_their_shape_and_their_ties(paid, wanted):
    first, second = orders(A, B, A, B).returns(), orders(C, D, C, D).returns()
    assert verdict(orders(E, F, *paid).kill().returns(), first, second) == wanted


def test_an_id_that_follows_from_a_duplicate_is_no_second_finding():
    first, second = (Tape().node("a").mail(id=x).ends().node("b").charge(id=x) for x in (A, B))
    tape = Tape().node("a").applied("mail", id=C).kill().node("a").mail(id=D).ends()
    tape.node("b").charge(id=D).returns()
    assert verdict(tape, first.returns(), second.returns()) == [DUPLICATE]


def test_a_retry_does_not_make_up_for_another_tasks_effect():
    first, second = (
        Tape().node("a").mail(id=x).ends().node("b").mail(id=y).ends().returns()
        for x, y in ((A, B), (C, D))
    )
    tape = Tape().node("a").applied("mail", id=E).lost_reply().mail(id=F).ends().returns()
    assert verdict(tape, first, second) == [DUPLICATE, LOST]


def no_charge(tape):
    return tape.refused(503, "payments", repr({"amount": 42}), path="/charges")


def no_avatar(tape):
    return tape.refused(503, "payments", "avatar", path="/avatar")


DOWN, AVATAR = "payments is down", "payments: no avatar"
LOGS = {
    "by its own task": (no_charge(paying()).logs(DOWN), [DOWN], True),
    "without the name": (no_charge(paying()).logs("HTTP 503"), ["HTTP 503"], True),
    "by a later task": (no_charge(paying()).ends().node("log").logs(DOWN), [DOWN], True),
    "before the failure": (
        no_charge(no_avatar(Tape().node("a")).logs(DOWN).node("pay")),
        [DOWN],
        False,
    ),
    "of a later failure": (no_avatar(no_charge(paying()).node("a")).logs(DOWN), [DOWN], False),
    "of the task's other failure": (no_charge(no_avatar(paying())).logs(AVATAR), [AVATAR], False),
    "of another service": (no_charge(paying()).logs("arxiv is down"), ["arxiv is down"], False),
    "only handed back": (
        no_charge(no_avatar(Tape().node("a")).logs(DOWN).node("pay")).logs(carried=[DOWN]),
        [DOWN],
        False,
    ),
    "the same words again": (
        no_charge(no_avatar(Tape().node("a")).logs(DOWN).node("pay")).logs(carried=[DOWN]),
        [DOWN, DOWN],
        True,
    ),
    "lost in a kill": (no_charge(no_charge(paying()).logs(DOWN).kill().node("pay")), [], False),
    "a read that it needed": (no_avatar(Tape().node("a")).logs(AVATAR), [AVATAR], True),
    "a silent failure after it": (
        no_avatar(Tape().node("a")).logs(AVATAR).node("b").refused(503, "arxiv"),
        [AVATAR],
        False,
    ),
    "a failure that was mended": (
        no_avatar(Tape().node("a")).get("payments", "avatar").logs(AVATAR),
        [AVATAR],
        False,
    ),
}


@pytest.mark.parametrize(("tape", "log", "excused"), LOGS.values(), ids=LOGS)
def test_an_entry_excuses_only_what_its_failure_caused(tape, log, excused):
    found = verdict(tape.returns(errors=log), observe={"errors": "errors"})
    assert (found == "pass") if excused else (set(found) == {LOST})


def test_an_entry_of_an_earlier_turn_excuses_nothing():
    first = paying().charge(path="/charges").returns().next_turn().node("pay")
    tape = no_charge(no_charge(paying()).logs(DOWN).returns(errors=[DOWN]).next_turn().node("pay"))
    [finding] = judge(
        case(
            tape.returns(errors=[DOWN]),
            first.charge(path="/charges").returns(),
            observe={"errors": "errors"},
        )
    ).findings
    assert finding.message.startswith("turn 2 returned without")


def test_a_key_that_is_replayed_with_no_fault_is_a_warning_unless_its_task_ran_again():
    def warnings(tape):
        return figures(case(tape.send("payments", key="k").reply(replayed=True).returns()))[
            "warnings"
        ]

    [warning] = warnings(paying().charge(key="k").returns().next_turn().node("pay"))
    assert "the key is too broad" in warning
    assert warnings(paying().charge(key="k").ends("interrupted").node("pay")) == []


def test_content_leaves_out_what_varies():
    first, second = (
        Tape().mail(to="ada", subject=f"Order {id} of Friday, 15 January 2027 08:00", n=n).returns()
        for id, n in ((A, 1), (B, 2))
    )
    assert figures(case(first, second=second))["content"] == [
        'mail send (n=…, subject="Order … of … … …", to="ada")'
    ]
