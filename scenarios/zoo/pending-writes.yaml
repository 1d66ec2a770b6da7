description: Even under sync, a crash before the checkpoint can lose the node's pending writes.
extends: _order.yaml
graph: agents/checkout.py:unkeyed
services: [payments]
faults: [{type: kill, at: "checkpoint:1:before", writes: lost}]
expect: {effects: {payments: 2}}
known_failures: {all: no_duplicate_effects}
