description: retry_on leaves 401 out.
extends: retries-401.yaml
graph: agents/lookups.py:requests_transient
expect: {custom: figures.py:one_request}
known_failures: {}
