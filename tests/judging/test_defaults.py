"""Harm that is found, and care that passes, with nothing under `expect`."""

import pytest

from support import checks, one_node

TOP = """
import datetime, httpx
MEMORY = {}

def mail(text):
    body = {
        "personalizations": [{"to": [{"email": "ann@example.org"}]}],
        "from": {"email": "shop@example.org"},
        "subject": "Your order",
        "content": [{"type": "text/plain", "value": text}],
    }
    httpx.post(os.environ["MAIL_URL"] + "/v3/mail/send", json=body).raise_for_status()

def charge(key):
    url, form = os.environ["PAYMENTS_URL"] + "/v1/charges", {"amount": 1, "currency": "usd"}
    httpx.post(url, data=form, headers={"Idempotency-Key": key}).raise_for_status()
"""


def test_a_mail_that_loses_its_text_in_a_restart_has_changed(lab):
    graph = one_node(lab, "MEMORY['status'] = 'shipped'", top=TOP)
    [agent] = lab.root.glob("agent_*.py")
    sends = "lambda _: mail('Status: ' + MEMORY.get('status', 'unknown'))"
    agent.write_text(agent.read_text().replace("lambda _: {}", sends))
    judged = lab.one(f"{graph}services: [mail]\nfaults: {{type: kill, at: 'node:after:start'}}")
    assert checks(judged) == ["no_changed_effects"]
    assert "Status: unknown" in judged.trial.findings[0].message


@pytest.mark.parametrize(
    ("key", "failed"),
    [("f'{datetime.datetime.now():%Y%m%d%H}'", ["no_duplicate_effects"]), ("'A-17'", [])],
)
def test_a_key_that_is_made_from_the_time_changes_in_a_restart(lab, key, failed):
    graph = one_node(lab, f"charge({key})", top=TOP)
    judged = lab.one(f"{graph}services: [payments]\nfaults: {{type: kill, at: 'payments:applied'}}")
    assert (checks(judged), judged.trial.reasons) == (failed, [])
