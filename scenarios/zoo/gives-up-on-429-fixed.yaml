description: retry_on covers 429.
extends: gives-up-on-429.yaml
graph: agents/lookups.py:httpx_transient
expect: {outcome: recovered, custom: false}
known_failures: {}
