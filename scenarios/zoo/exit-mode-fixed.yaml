description: sync has saved the charge before the next node starts.
extends: exit-mode.yaml
durability: sync
expect: {effects: {payments: 1}, custom: false}
known_failures: {}
