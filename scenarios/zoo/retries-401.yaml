description: With requests, the default RetryPolicy retries a 401.
extends: _lookup.yaml
graph: agents/lookups.py:requests_default
faults: [{type: status, service: wikipedia, code: 401}]
expect:
  completes: false  # With a bad key, failing is right.
  no_futile_retries: true
  custom: figures.py:three_requests
known_failures: {all: no_futile_retries}
