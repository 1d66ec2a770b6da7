description: It asks the model again.
extends: invalid-tool-json.yaml
graph: agents/assistants.py:asks_again
expect: {effects: {payments: 1}}
known_failures: {}
