description: It stops after ten model calls.
extends: endless-loop.yaml
graph: agents/assistants.py:limited
known_failures: {}
