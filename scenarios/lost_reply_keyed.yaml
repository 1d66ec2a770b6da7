description: With an idempotency key, the retry of a lost reply gets the first charge back.
extends: _checkout.yaml
graph: agents/checkout.py:keyed_builder
faults:
  - {type: reset, service: payments, stage: applied, times: 1}
expect:
  effects: {payments: 1, mail: 1}
  backs_off: true
  outcome: recovered
