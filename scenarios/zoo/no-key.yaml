description: A charge with no idempotency key is made again after a crash, in every mode.
extends: _order.yaml
graph: agents/checkout.py:unkeyed
services: [payments]
durability: [sync, async, exit]
faults: [{type: kill, at: "payments:applied"}]
expect: {effects: {payments: 2}}
known_failures: {all: no_duplicate_effects}
