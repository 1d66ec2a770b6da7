"""What each answer, and the lack of one, makes of a repeat and a loss."""

import pytest

from graphchaos.judging.answers import answer_for
from graphchaos.judging.judge import judge
from judging.tape import Tape, case

SUBJECT = "POST api.example/things"


def sent(tape, guess, key=None):
    tape.node("work").applied(record={"guess": guess, "subject": SUBJECT})
    tape.events[-2].offered_key = key
    return tape


def outcome(tape, usual, answer):
    judgement = judge(case(tape, usual, assume={SUBJECT: answer} if answer else {}))
    asked = [f"{question.subject}? {question.guess}" for question in judgement.questions]
    return asked[0] if asked else judgement.verdict


@pytest.mark.parametrize(
    ("guess", "keys", "answer", "wanted"),
    [
        ("", "aa", None, "fail"),
        ("guessed", (None, None), None, "fail"),
        ("guessed", "ab", None, "fail"),
        ("guessed", "aa", None, f"{SUBJECT}? keyed"),
        ("guessed", "aa", "keyed", "pass"),
        ("guessed", "aa", "once", "fail"),
        ("guessed", "ab", "keyed", "fail"),
        ("guessed", (None, None), "keyed", "fail"),
        ("unsure", (None, None), None, f"{SUBJECT}? once"),
        ("unsure", (None, None), "once", "fail"),
        ("unsure", (None, None), "repeatable", "pass"),
        ("unsure", (None, None), "harmless", "pass"),
    ],
)
def test_a_repeat(guess, keys, answer, wanted):
    usual = sent(Tape(), guess, keys[0]).reply().ends().returns()
    twice = sent(sent(Tape(), guess, keys[0]).kill(), guess, keys[1]).reply().ends().returns()
    assert outcome(twice, usual, answer) == wanted


@pytest.mark.parametrize(
    ("guess", "answer", "wanted"),
    [
        ("guessed", None, "fail"),
        ("unsure", None, f"{SUBJECT}? once"),
        ("unsure", "repeatable", "fail"),
        ("guessed", "harmless", "pass"),
    ],
)
def test_a_loss(guess, answer, wanted):
    usual = sent(Tape(), guess).reply().ends().returns()
    lost = Tape().node("work").refused(service="payments").ends().returns()
    assert outcome(lost, usual, answer) == wanted


def test_a_write_that_is_in_doubt_only_as_to_its_repeat_must_not_be_lost():
    record = {"guess": "unsure", "subject": SUBJECT, "likely": "repeatable"}
    usual = Tape().node("work").applied(record=record).reply().ends().returns()
    lost = Tape().node("work").refused(service="payments").ends().returns()
    assert outcome(lost, usual, None) == "fail"


def test_the_pattern_that_spells_out_the_most_decides():
    assume = {"*": "harmless", "POST */refunds": "once", "shop.db": "repeatable"}
    subjects = ("POST a.example/v1/refunds", "POST a.example/search", "shop.db audit", "shop.dbx")
    answers = [answer_for(subject, assume) for subject in subjects]
    assert answers == ["once", "harmless", "repeatable", "harmless"]
