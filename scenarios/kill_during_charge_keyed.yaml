description: With an idempotency key, a kill during the charge is harmless in every mode.
extends: _checkout.yaml
graph: agents/checkout.py:keyed_builder
faults:
  - {type: kill, at: "payments:applied"}
expect:
  effects: {payments: 1, mail: 1}
