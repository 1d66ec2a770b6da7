"""A `command` that answers 202, and finishes in the background."""

import json
from pathlib import Path

import pytest

from graphchaos.common.errors import UsageError
from graphchaos.scenario import build_scenario
from support import checks, states

BY_ID = {"path": "/jobs/${reply.job.id}", "until": {"status": "done"}}
KILL = {"type": "kill", "at": "payments:applied"}


def served(lab, poll, *words, **keys):
    run = ["python", str(Path(__file__).with_name("job_server.py")), *words]
    command = {"run": run, "headers": {"X-User": "ada"}, "fails_if": "declined", "poll": poll}
    scenario = {"command": command, "env": {"JOBS": "${tmp}/jobs"}, "services": ["payments"]}
    return lab.modes(json.dumps(scenario | keys))["own"]


@pytest.mark.parametrize(
    ("poll", "words", "failed", "charges"),
    [
        (BY_ID, ["keeps", "keyed"], [], 1),
        ({}, ["keeps"], ["no_duplicate_effects"], 2),
        (BY_ID, ["keyed"], ["completes"], 1),
        (BY_ID | {"if_lost": "resend"}, ["keyed"], [], 1),
    ],
)
def test_after_a_kill_the_client_asks_after_its_job(lab, poll, words, failed, charges):
    judged = served(lab, poll, *words, faults=[KILL])
    assert (checks(judged), judged.trial.effects) == (failed, {"payments": charges})
    if failed == ["completes"]:
        assert "lost a job that was accepted" in judged.trial.findings[0].message
    else:
        assert (states(judged), judged.trial.reasons) == ([{"status": "done"}], [])


def test_a_job_that_fails_is_not_waited_for(lab):
    judged = served(lab, BY_ID, input={"ending": "declined"})
    assert "the reply holds 'declined'" in judged.trial.findings[0].message


def test_a_value_that_the_reply_lacks_is_inconclusive(lab):
    judged = served(lab, {"path": "/jobs/${reply.id}"})
    assert judged.trial.verdict == "inconclusive"
    assert "needs ${reply.id}" in judged.trial.reasons[0]


def test_a_202_that_is_not_polled_is_a_warning(lab):
    served(lab, None)
    assert "Add `poll`" in lab.warnings[0]


def test_only_the_poll_can_name_the_reply():
    with pytest.raises(UsageError, match=r"reply\.id"):
        build_scenario({"command": {"run": "serve", "path": "/${reply.id}"}})
