description: The checkpoints are in SQLite.
extends: memory-saver.yaml
checkpointer: sqlite
expect: {effects: {payments: 1}}
known_failures: {}
