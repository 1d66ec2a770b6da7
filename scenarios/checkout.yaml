# No faults: `chaos explore scenarios/checkout.yaml` finds the places to put them.
description: A checkout with no idempotency key, on a good day.
graph: agents/checkout.py:builder
services: [payments, mail]
input: {order_id: A-17, amount: 42000}  # From 10000, the order waits for approval.
answers: {approve: true}
observe: {errors: errors}
expect:
  effects: {payments: 1, mail: 1}
  state: {status: done}
