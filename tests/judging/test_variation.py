"""Values that vary by themselves are ignored, and nothing else is."""

import time
import uuid

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from graphchaos.judging.judge import judge
from graphchaos.judging.times import TimeSpan
from graphchaos.judging.variation import Ids, TextTemplate, sample
from judging.tape import WALL, Tape, case, judged

NOW, LATER, LAST_YEAR = "2027-01-15T08:00:00Z", "2027-01-15T08:00:09.5Z", "2026-01-15T08:00:00Z"
PLAIN, OTHER = "UjdkeFPhjuPyhZ1b0JOFPa", "D1wi5KbzecO9csMi6xbQ0r"
SLASHED, SLASHED_LATER, SLASHED_TWICE = (
    "aTG/xqI8Ct2AyGAv1FH4kL",
    "f3hsA8rFDJFhEYH2k/i4gx",
    "/mEnc342kI/m4Z7u0WSXgq",
)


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
        # In base64, a slash is a letter. In a path, it is not.
        (f"sig={PLAIN}&n=1", f"sig={OTHER}&n=1", f"sig={SLASHED_TWICE}&n=1", True),
        (f"$2b$04${SLASHED}", f"$2b$04${SLASHED_LATER}", f"$2b$04${PLAIN}", True),
        (f"{SLASHED}==", f"{SLASHED_TWICE}==", f"{PLAIN}==", True),
        (SLASHED_LATER, f"{PLAIN[:5]}/{PLAIN[6:17]}/{PLAIN[18:]}", OTHER, True),
        (f"{PLAIN}/{OTHER}", f"{OTHER}/{PLAIN}", f"{PLAIN}_{OTHER}", False),
        (f"Pay 5 with {SLASHED}", f"Pay 5 with {PLAIN}", f"Pay 6 with {OTHER}", False),
        (f"/orders/{PLAIN}", f"/orders/{OTHER}", f"/orders/{OTHER}/cancel", False),
        (f"/orders/{PLAIN}", f"/orders/{OTHER}", f"/refund/{OTHER}", False),
        ([0.12345, 0.22222], [0.54321, 0.33333], [0.88131, 0.88131], True),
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
        sample({"v": value}, TimeSpan(WALL, WALL + 10)) for value in (first, second, third)
    )
    assert TextTemplate([one, other]).fits(data, Ids()) == fits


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


UUIDS = [str(uuid.UUID(int=number * 7**40, version=4)) for number in (1, 2, 3)]


@pytest.mark.parametrize(
    ("first", "second", "fitting", "wrong"),
    [
        (*UUIDS, [None, "", "None", "pending", 7]),
        (*(f"order-{each}" for each in UUIDS), ["order-None", f"refund-{UUIDS[2]}"]),
        ("ch_1a2b3c4d5e6f", "ch_9f8e7d6c5b4a", "ch_abcdefabcdef", ["ch_", "pi_1a2b3c4d5e6f"]),
        ("4021", "7713", "ab3f", ["unknown"]),
        (17, 4, 2.5, [None, "17", True]),
        ("Paid by a1.", "Paid by b2.", "Paid by c3.", ["Paid by ", "Owed by c3."]),
        ({"a1": 1}, {"b2": 1}, {"c3": 1}, [None, {}]),
    ],
)
def test_a_value_that_varies_keeps_its_shape(first, second, fitting, wrong):
    one, other, *others = (
        sample({"v": value}, TimeSpan(WALL, WALL)) for value in (first, second, fitting, *wrong)
    )
    assert [TextTemplate([one, other]).fits(each) for each in others] == [True] + [False] * len(
        wrong
    )


FORMATS = [
    "%Y-%m-%dT%H:%M:%S+00:00",
    "%Y-%m-%d %H:%M",
    "%d/%m/%Y %H:%M",
    "%m/%d/%y %I:%M %p",
    "Sent on %A, %d %B %Y at %H:%M by us",
    "%a %b %e %H:%M:%S %Y",
    "INV-%Y%m%d%H%M-7",
    "%H:%M",
    "%s",
]
ANOTHER_DATE_S = -(((403 * 24 + 13) * 60 + 17) * 60 + 23)


@pytest.mark.parametrize("form", FORMATS)
@settings(max_examples=25)
@given(began=st.integers(0, 10**8), ahead=st.sampled_from([0, 600]), waited=st.integers(0, 4000))
@example(began=13800, ahead=600, waited=0)
def test_a_time_in_any_format_is_compared_as_an_offset(form, began, ahead, waited):
    def written(start, ahead, waited=0):
        at = WALL + began + start
        moment = at + waited + ahead
        text = f"{moment:.0f}" if form == "%s" else time.strftime(form, time.gmtime(moment))
        return sample({"v": text}, TimeSpan(at, at + waited))

    template = TextTemplate([written(start, ahead) for start in (0, 1, ANOTHER_DATE_S + 5)])
    assert template.fits(written(9, ahead, waited))
    assert not template.fits(written(9, ahead + 2400))


def test_only_the_date_in_a_word_is_made_from_the_clock():
    runs = [("INV-W02-7", 0), ("INV-W02-7", 1), ("INV-W50-7", ANOTHER_DATE_S)]
    template = TextTemplate([sample(text, TimeSpan(WALL + at, WALL + at)) for text, at in runs])
    fits = [template.fits(sample(t, TimeSpan(WALL, WALL))) for t in ("INV-W03-7", "INV-W02-8")]
    assert fits == [True, False]


def test_an_amount_that_depends_on_the_date_is_still_compared():
    runs = [(700, 0), (700, 1), (41_000, ANOTHER_DATE_S)]
    template = TextTemplate([sample(amount, TimeSpan(WALL + at, WALL + at)) for amount, at in runs])
    assert [template.fits(sample(n, TimeSpan(WALL, WALL))) for n in (700, 1400)] == [True, False]
