description: A SELECT that fails is taken to mean that the order is paid.
extends: _order.yaml
graph: agents/guards.py:takes_it_as_paid
services: {db: {kind: postgres, setup: agents/payouts-unique.sql}}
faults: {type: outage, service: db, only: reads}
known_failures: {all: no_lost_effects}
