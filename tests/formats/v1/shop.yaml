version: 1
description: One charge, with no idempotency key.
graph: shop.py:builder
input: {amount: 4200}
durability: exit
services: [payments]
faults:
  - {type: latency, service: payments, delay: 5ms, times: 1}
expect:
  state: {paid: true}
