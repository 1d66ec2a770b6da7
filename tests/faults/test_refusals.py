"""A refusal has the shape that the agent can read."""

import textwrap

import pytest

from graphchaos.faults.refusal_shapes import refusal_of

MIDDLEWARE = {"review_configs": [{"allowed_decisions": ["approve", "edit", "reject"]}]}
INBOX = [{"config": {"allow_accept": True, "allow_ignore": True}}]


@pytest.mark.parametrize(
    ("answer", "question", "code", "refusal"),
    [
        (True, "Go?", "", False),
        ({"approved": True, "notify": True}, "Go?", "", {"approved": False, "notify": True}),
        ({"decisions": [{"type": "approve"}]}, MIDDLEWARE, "", {"decisions": [{"type": "reject"}]}),
        ([{"type": "accept"}], INBOX, "", [{"type": "ignore"}]),
        ("yes", "Go?", "if not interrupt(q): pass", False),
        ("yes", "Go? (yes/no)", "if not interrupt(q): pass", "no"),
        ("yes", "Go?", "if interrupt(q) == 'yes': pass", "no"),
        ("yes", "Go?", "if interrupt(q) == 'deny': pass", "deny"),
        ("Paris", "Which city?", "", None),
    ],
)
def test_refusal(tmp_path, answer, question, code, refusal):
    file = tmp_path / "agent.py"
    file.write_text(f"def ask(q):\n{textwrap.indent(code or 'pass', '    ')}\n")
    assert refusal_of(answer, question, [f"{file}:2"], {str(file)}) == refusal
