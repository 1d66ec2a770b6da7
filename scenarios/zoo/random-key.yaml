description: A key made with uuid4() inside the node is new each time that the node runs.
extends: _order.yaml
graph: agents/checkout.py:random_key
services: [payments]
faults: [{type: kill, at: "payments:applied"}]
expect: {effects: {payments: 2}}
known_failures: {all: no_duplicate_effects}
