description: RetryPolicy does not read Retry-After.
extends: _lookup.yaml
graph: agents/lookups.py:httpx_default
faults: [{type: status, service: wikipedia, code: 503, retry_after: 5s, times: 1}]
expect: {respects_retry_after: true, outcome: recovered}
known_failures: {all: respects_retry_after}
