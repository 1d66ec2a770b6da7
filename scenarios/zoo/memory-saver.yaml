description: An in-memory saver loses the thread with its process.
extends: _order.yaml
graph: agents/checkout.py:in_memory
services: [payments]
faults: [{type: kill, at: "node:pack:start"}]
expect: {effects: {payments: 2}}
known_failures: {all: no_duplicate_effects}
