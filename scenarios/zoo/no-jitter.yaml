description: Every client waits exactly as long, so they all retry at once.
extends: _lookup.yaml
graph: agents/lookups.py:steady_waits
faults: {type: status, service: wikipedia, code: 503, times: 2}
expect: {backs_off: {jitter: true}}
known_failures: {all: backs_off}
