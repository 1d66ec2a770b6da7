# The same faults and checks, for the async twin written with the Functional API.
extends: arxiv_timeout.yaml
graph: agents/research/functional.py:assistant
