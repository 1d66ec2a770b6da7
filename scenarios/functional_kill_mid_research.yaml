# The same faults and checks, for the async twin written with the Functional API.
extends: kill_mid_research.yaml
graph: agents/research/functional.py:assistant
