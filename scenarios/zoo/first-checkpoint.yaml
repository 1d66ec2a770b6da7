description: A crash before the first checkpoint leaves nothing to resume. No check fails.
extends: _order.yaml
graph: agents/checkout.py:unkeyed
services: [payments]
faults: [{type: kill, at: "checkpoint:-1:before", writes: lost}]
expect: {effects: {payments: 1}, custom: figures.py:restarted_from_scratch}
