description: A deploy's SIGTERM ends the process in the middle of the charge.
extends: _order.yaml
graph: agents/checkout.py:unkeyed
services: [payments]
faults: [{type: kill, at: "payments:applied", signal: TERM}]
expect: {effects: {payments: 2}}
known_failures: {all: no_duplicate_effects}
