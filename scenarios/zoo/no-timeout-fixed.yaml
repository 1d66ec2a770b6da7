description: It has a timeout and a fallback.
extends: no-timeout.yaml
graph: agents/lookups.py:with_timeout
expect: {outcome: degraded}
known_failures: {}
