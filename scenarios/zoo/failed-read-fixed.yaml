description: The error ends the run, which is resumed.
extends: failed-read.yaml
graph: agents/guards.py:lets_the_read_fail
known_failures: {}
