description: The retry carries the same key.
extends: lost-reply.yaml
graph: agents/checkout.py:retried_with_key
expect: {effects: {payments: 1}}
known_failures: {}
