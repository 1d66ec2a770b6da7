description: The charge has the order's id as its key.
extends: cancelled-sibling.yaml
graph: agents/guards.py:keyed_sibling
known_failures: {}
