description: A retry loop with no pause hammers a service that is down.
extends: _lookup.yaml
graph: agents/lookups.py:hammers
faults: [{type: status, service: wikipedia, code: 503, times: 3}]
expect: {backs_off: 2s, outcome: recovered}
known_failures: {all: backs_off}
