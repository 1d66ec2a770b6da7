description: With httpx, the default RetryPolicy does not retry a 429.
extends: _lookup.yaml
graph: agents/lookups.py:httpx_default
faults: [{type: status, service: wikipedia, code: 429, times: 1}]
expect: {custom: figures.py:one_request}
known_failures: {all: completes}
