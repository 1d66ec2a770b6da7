description: Every attempt carries the same key.
extends: node-timeout.yaml
graph: agents/checkout.py:impatient_with_key
expect: {effects: {payments: 1}}
known_failures: {}
