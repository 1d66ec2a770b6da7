description: The charge is in the next node.
extends: effect-before-interrupt.yaml
graph: agents/receipts.py:asks_then_charges
expect: {effects: {payments: 1}, max_requests: {payments: 1}, custom: false}
known_failures: {}
