description: The checkpoints are in SQLite.
extends: memory-saver.yaml
graph: agents/checkout.py:keyed
checkpointer: sqlite
expect: {effects: {payments: 1}, max_requests: {payments: 1}}
known_failures: {}
