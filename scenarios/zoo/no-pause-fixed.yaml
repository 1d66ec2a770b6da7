description: It backs off exponentially, with jitter.
extends: no-pause.yaml
graph: agents/lookups.py:backs_off
known_failures: {}
