"""Values that vary by themselves are ignored, and nothing else is."""

import pytest

from checks.tape import WALL, Tape, case, judged
from graphchaos.checks.judge import judge
from graphchaos.checks.variation import Pattern, flatten

NOW, LATER, LAST_YEAR = "2027-01-15T08:00:00Z", "2027-01-15T08:00:09.5Z", "2026-01-15T08:00:00Z"


@pytest.mark.parametrize(
    ("first", "second", "third", "fits"),
    [
        (1, 1, 1, True),
        (1, 1, 2, False),
        (1, 1, True, False),
        ("a1", "b2", "c3", True),
        ("Order a1 is paid", "Order b2 is paid", "Order c3 is paid", True),
        ("Order a1 is paid", "Order b2 is paid", "Order c3 is lost", False),
        ("Order a1 is paid", "Order b2 is paid", "Order c3 c4 is paid", False),
        ("1+1 (a1)", "1+1 (b2)", "11 (c3)", False),
        ("Thank you", "Many thanks to you", "Cheers", True),
        # Both baselines fell in the same second.
        (f"at {NOW}", f"at {NOW}", f"at {LATER}", True),
        (NOW, NOW, "2027-01-15T09:00:05+01:00", True),
        (NOW, NOW, LAST_YEAR, False),
        (LAST_YEAR, LAST_YEAR, "2026-01-15T08:00:01Z", False),
        ("2027-13-45T99:00", "2027-13-45T99:00", NOW, False),
        (int(WALL), int(WALL), WALL + 9.5, True),
        (WALL * 1000, WALL * 1000, WALL * 1000 + 9500, True),
        (f"t={WALL:.0f}", f"t={WALL:.0f}", f"t={WALL + 9:.0f}", True),
        (WALL - 1e6, WALL - 1e6, WALL - 1e6 + 1, False),
        ([1, 2], [1, 2], [1, 2, 2], False),
        ([1, 2], [1, 2], [1], False),
        ([1], [1, 2], [1, 2, 3], True),
        ([1], [1, 2], [9], False),
        ({"by_id": {"a1": 1}, "n": 1}, {"by_id": {"b2": 1}, "n": 1}, {"by_id": {"c3": 1}}, False),
        ({"by_id": {"a1": 1}}, {"by_id": {"b2": 1}}, {"by_id": {"c3": 1}}, True),
        ({"id": "a1"}, {"id": "b2"}, {"id": "c3", "idle": True}, False),
    ],
)
def test_a_third_value_against_two_baselines(first, second, third, fits):
    one, other, data = (
        flatten({"v": value}, (WALL, WALL + 10)) for value in (first, second, third)
    )
    assert (not Pattern.between(one, other).differences(data)) == fits


def mails(tape, *sent):
    for to, ticket in sent:
        tape.mail(to=to, subject=f"Ticket {ticket}")
    return tape.returns()


@pytest.mark.parametrize(
    ("sent", "failed"),
    [
        ([("ada", "e5"), ("bob", "f6")], []),
        ([("bob", "e5"), ("ada", "f6")], []),
        ([("ada", "e5"), ("ada", "f6"), ("bob", "g7")], ["no_duplicate_effects"]),
        ([("ada", "e5")], ["no_lost_effects"]),
        ([("ada", "e5"), ("ada", "f6")], ["no_duplicate_effects", "no_lost_effects"]),
        ([("ada", "e5"), ("eve", "f6")], ["no_changed_effects"]),
        ([("ada", "e5"), ("bob", "f6"), ("eve", "g7")], []),
        ([("ada", "e5"), ("bob", "f6"), ("eve", "g7"), ("eve", "h8")], ["no_duplicate_effects"]),
    ],
)
def test_effects_with_a_new_id_each_time_and_in_any_order(sent, failed):
    first = mails(Tape(), ("ada", "a1"), ("bob", "b2"))
    second = mails(Tape(), ("bob", "c3"), ("ada", "d4"))
    findings = judge(case(mails(Tape().kill(), *sent), first, second)).findings
    assert [finding.check for finding in findings] == failed


def test_a_steady_identity_is_not_swallowed_by_a_varying_one():
    first, second = (Tape().mail(to=to).mail(to="ada").returns() for to in ("a1", "b2"))
    tape = Tape().kill().mail(to="ada").mail(to="c3").returns()
    assert judge(case(tape, first, second)).verdict == "pass"


def asks(tape, *requests):
    for topic, nonce in requests:
        tape.get(what=f'{{"topic": "{topic}", "nonce": "{nonce}"}}')
    return tape.returns()


@pytest.mark.parametrize(
    ("topics", "again", "verdict"),
    [
        (("cats", "dogs"), "cats", "fail"),
        (("cats", "dogs"), "dogs", "pass"),
        # The baseline sends two that differ only in the nonce, so the second may be no retry.
        (("cats", "cats"), "cats", "pass"),
    ],
)
def test_a_retry_with_a_new_nonce_is_still_a_retry(topics, again, verdict):
    first, second = (asks(Tape(), *zip(topics, nonces, strict=True)) for nonces in ("ab", "cd"))
    tape = asks(Tape().refused(what='{"topic": "cats", "nonce": "e"}', retry_after=5), (again, "f"))
    assert judged("respects_retry_after", True, tape, first, second=second).verdict == verdict
