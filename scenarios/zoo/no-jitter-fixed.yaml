description: Each wait has a random part.
extends: no-jitter.yaml
graph: agents/lookups.py:backs_off
known_failures: {}
