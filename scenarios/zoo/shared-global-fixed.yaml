description: The id is read from the state.
extends: shared-global.yaml
graph: agents/tenants.py:uses_the_state
known_failures: {}
