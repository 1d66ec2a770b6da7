description: It repairs the history before each model call.
extends: poisoned-thread.yaml
graph: agents/assistants.py:repairs_history
expect: {answer: true, custom: false}
known_failures: {}
