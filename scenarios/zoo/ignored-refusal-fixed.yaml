description: It charges only after a yes.
extends: ignored-refusal.yaml
graph: agents/guards.py:heeds_the_answer
known_failures: {}
