description: Killed after the charge, with checkpoints in Postgres. Only `exit` charges again.
graph: agents/orders.py:builder
checkpointer: postgres
services: [payments]
input: {amount: 4200}
faults:
  - {type: kill, at: "node:pack:start"}
known_failures: {exit: [no_duplicate_effects]}
