# The same faults and checks, for the async twin written with the Functional API.
extends: outage.yaml
graph: ../agents/research/functional.py:assistant
