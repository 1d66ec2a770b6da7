description: The node times out and is retried, while each slow charge still lands.
extends: _order.yaml
graph: agents/checkout.py:impatient
services: [payments]
faults: [{type: latency, service: payments, delay: 2m, times: 2}]
expect: {effects: {payments: 3}}
known_failures: {all: no_duplicate_effects}
