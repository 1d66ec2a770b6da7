description: The key is the order's id.
extends: second-try.yaml
graph: agents/assistants.py:keyed_by_order
known_failures: {}
