description: Each effect has a node of its own.
extends: two-effects.yaml
graph: agents/receipts.py:two_nodes
expect: {effects: {payments: 1, mail: 1}}
known_failures: {}
