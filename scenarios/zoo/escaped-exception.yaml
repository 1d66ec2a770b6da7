description: The exception ends the run, so the edge to the fallback is never taken.
extends: _lookup.yaml
graph: agents/research.py:error_escapes
services: [arxiv]
faults: [{type: status, service: wikipedia, code: 503}]
expect: {max_requests: {arxiv: 0}}
known_failures: {all: completes}
