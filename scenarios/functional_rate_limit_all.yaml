# The same faults and checks, for the async twin written with the Functional API.
extends: rate_limit_all.yaml
graph: agents/research/functional.py:assistant
