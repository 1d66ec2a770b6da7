description: A client with no timeout waits for ever.
extends: _lookup.yaml
graph: agents/lookups.py:no_timeout
faults: [{type: timeout, service: wikipedia}]
expect: {custom: figures.py:one_request}
known_failures: {all: completes}
