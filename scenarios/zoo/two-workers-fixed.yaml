description: Both workers send the same key.
extends: two-workers.yaml
graph: agents/checkout.py:keyed
expect: {effects: {payments: 1}}
known_failures: {}
