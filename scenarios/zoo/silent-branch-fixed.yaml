description: Each failure goes into the error log, with its source.
extends: silent-branch.yaml
graph: agents/research.py:careful
known_failures: {}
