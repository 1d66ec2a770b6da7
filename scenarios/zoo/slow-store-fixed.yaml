description: sync waits for the store.
extends: slow-store.yaml
graph: agents/checkout.py:keyed
durability: sync
expect: {effects: {payments: 1}, max_requests: {payments: 1}}
known_failures: {}
