description: A failed search becomes an empty list, and nobody is told.
extends: _order.yaml
graph: agents/guards.py:swallows
services: [wikipedia]
faults: {type: outage, service: wikipedia}
expect: {no_swallowed_failures: true}
known_failures: {all: no_swallowed_failures}
