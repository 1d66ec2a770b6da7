description: It opens after three failures, and turns 4 to 6 send nothing.
extends: forgetful-breaker.yaml
graph: agents/breaker.py:remembers
expect: {custom: figures.py:three_requests}
known_failures: {}
