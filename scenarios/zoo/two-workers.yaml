description: Nothing locks a thread, so two workers both run its next node.
extends: _order.yaml
graph: agents/checkout.py:unkeyed
services: [payments]
faults: [{type: second_worker, at: "node:charge:start"}]
expect: {effects: {payments: 2}}
known_failures: {all: no_duplicate_effects}
