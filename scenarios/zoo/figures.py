"""Custom checks that pin the figures for which `expect` has no exact key."""


def one_request(trial):
    assert sum(trial.requests.values()) == 1, trial.requests


def three_requests(trial):
    assert sum(trial.requests.values()) == 3, trial.requests


def six_requests(trial):
    assert sum(trial.requests.values()) == 6, trial.requests


def nine_requests(trial):
    assert sum(trial.requests.values()) == 9, trial.requests


def one_mail(trial):
    assert trial.effects["mail"] == 1, trial.effects


def restarted_from_scratch(trial):
    assert trial.restarts_from_scratch == 1


def two_charges(trial):
    assert trial.effects["payments"] == 2, trial.effects


def later_turns_are_refused(trial):
    later = [e.status for e in trial.history if e.type == "response" and e.turn > 1]
    assert later == [400, 400], later
