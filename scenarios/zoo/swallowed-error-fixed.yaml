description: It logs what it gave up.
extends: swallowed-error.yaml
graph: agents/guards.py:logs
known_failures: {}
