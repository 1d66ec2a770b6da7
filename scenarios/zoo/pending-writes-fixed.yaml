description: With a key it does not matter which write wins the race.
extends: pending-writes.yaml
graph: agents/checkout.py:keyed
expect: {effects: {payments: 1}}
known_failures: {}
