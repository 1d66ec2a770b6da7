description: Under async the next node starts while a slow store is still saving the last one.
extends: _order.yaml
graph: agents/checkout.py:unkeyed
services: [payments]
durability: async
faults:
  - {type: latency, service: checkpointer, delay: 500ms}
  - {type: kill, at: "node:pack:start", writes: lost}
expect: {effects: {payments: 2}, no_rework: true}
known_failures: {all: [no_duplicate_effects, no_rework]}
