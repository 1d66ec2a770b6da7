description: The charge is made, its reply is lost, and the retry charges again.
extends: _order.yaml
graph: agents/checkout.py:retried
services: [payments]
faults: [{type: reset, service: payments, stage: applied, times: 1}]
expect: {effects: {payments: 2}}
known_failures: {all: no_duplicate_effects}
