description: The process dies while an order waits for approval. A new one takes the answer.
extends: _checkout.yaml
faults:
  - {type: kill, at: "interrupt:approve"}
expect:
  effects: {payments: 1, mail: 1}
  no_rework: true  # Even `exit` saves the thread at an interrupt.
  state: {status: done}
