"""A user's custom checks, good and bad."""

import sys


def charged_once(trial):
    assert trial.effects["payments"] == 1, "not once"


def no_message(trial):
    assert trial.kills == 99


async def awaited(trial):
    assert trial.state["answer"] == "yes"


def misspelt(trial):
    assert trial.efects


def returns_false(trial):
    return False


def yields(trial):
    yield


def exits(trial):
    sys.exit(0)


def meddles(trial):
    trial.history.events.clear()
    trial.state.clear()
