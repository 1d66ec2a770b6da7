description: The error is kept in state, where the edge can see it.
extends: escaped-exception.yaml
graph: agents/research.py:error_in_state
observe: {errors: errors}
expect: {max_requests: {arxiv: 1}, outcome: degraded, errors_logged: true}
known_failures: {}
