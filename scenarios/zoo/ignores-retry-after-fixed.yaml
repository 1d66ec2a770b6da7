description: The node waits as long as it was asked to.
extends: ignores-retry-after.yaml
graph: agents/lookups.py:waits_as_asked
known_failures: {}
