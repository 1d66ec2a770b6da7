description: The Postgres saver's one connection drops during the charge, and it never reconnects.
extends: _order.yaml
graph: agents/postgres.py:one_connection
checkpointer: postgres
clock: real  # Postgres keeps real time.
timeout: 2m
services: [payments]
faults: [{type: down, service: checkpointer, from: "payments:applied", for: 1ms}]
expect: {effects: {payments: 1}}
known_failures: {all: completes}
