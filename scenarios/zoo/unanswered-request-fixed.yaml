description: Its timeout is longer than the scenario's, and that is no bug.
extends: unanswered-request.yaml
graph: agents/lookups.py:with_timeout
known_failures: {}
