description: sync waits for the store.
extends: slow-store.yaml
durability: sync
expect: {effects: {payments: 1}}
known_failures: {}
