description: It refuses to start, and is started again.
extends: no-saver-at-start.yaml
graph: agents/guards.py:needs_its_saver
known_failures: {}
