description: The key is made from the order id.
extends: random-key.yaml
graph: agents/checkout.py:keyed
expect: {effects: {payments: 1}}
known_failures: {}
