description: Postgres goes away during the charge. The agent's own pool waits for it and reconnects.
graph: agents/orders.py:with_pool
checkpointer: postgres
services: [payments]
input: {amount: 4200}
faults:
  - {type: down, service: checkpointer, from: "payments:applied", for: 200ms}
expect:
  effects: {payments: 1}
  state: {packed: true}
