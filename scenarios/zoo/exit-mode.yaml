description: Under exit nothing is saved until the run ends, so a crash starts it from scratch.
extends: _order.yaml
graph: agents/checkout.py:unkeyed
services: [payments]
durability: exit
faults: [{type: kill, at: "node:pack:start"}]
expect: {effects: {payments: 2}, custom: figures.py:restarted_from_scratch}
known_failures: {all: no_duplicate_effects}
