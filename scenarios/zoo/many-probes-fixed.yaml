description: It sends one.
extends: many-probes.yaml
graph: agents/breaker.py:probes_once
known_failures: {}
