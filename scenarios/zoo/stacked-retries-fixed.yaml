description: Only the SDK retries.
extends: stacked-retries.yaml
graph: agents/assistants.py:retries_in_one_layer
expect: {custom: figures.py:three_requests}
known_failures: {}
