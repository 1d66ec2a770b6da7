description: One request is never answered, and the client has no timeout.
extends: _lookup.yaml
graph: agents/lookups.py:no_timeout
clock: real
timeout: 10s
faults: {type: hang, service: wikipedia, times: 1}
known_failures: {all: completes}
