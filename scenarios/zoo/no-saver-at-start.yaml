description: If Postgres is down as it starts, it serves with no checkpointer.
extends: _order.yaml
graph: agents/guards.py:does_without_its_saver
services: {db: {kind: postgres}}
faults: {type: outage, service: db, only: start}
expect: {effects: {db: 0}}
known_failures: {all: same_checkpointer}
