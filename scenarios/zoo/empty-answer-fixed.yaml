description: There is a default response.
extends: empty-answer.yaml
graph: agents/research.py:careful
known_failures: {}
