import ast

import pytest

from graphchaos.runs.key_fix import key_at


@pytest.mark.parametrize(
    ("code", "key"),
    [
        (
            "def pay(order_id): http.post(u)  or order_id",
            'headers={"Idempotency-Key": f"pay-{order_id}"}',
        ),
        (
            "def pay(s): send(s['order_id'])",
            """Send f"pay-{s['order_id']}" as its idempotency key.""",
        ),
        (
            "def pay(s): http.post(u, headers=h, json={'ref': s.number})",
            'f"pay-{s.number}" to its headers',
        ),
        ("def pay(s): job_id = uuid4(); send(job_id)", ""),
        ("def pay(order): send(order, order.order_id)", "{order.order_id}"),
        ("def pay(user_id): send(user_id)", ""),
    ],
)
def test_a_key_is_made_only_of_a_steady_id_of_the_work(code, key):
    function = ast.parse(code).body[0]
    found = key_at(function, function.body[-1])
    assert key in found and bool(key) == bool(found)
