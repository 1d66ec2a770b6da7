description: The node has no cache.
extends: cached-effect.yaml
graph: agents/receipts.py:reminder
expect: {custom: false}
known_failures: {}
