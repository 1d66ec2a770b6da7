description: Each effect has a node of its own.
extends: two-effects.yaml
graph: agents/receipts.py:two_nodes
expect: {effects: {payments: 1, mail: 1}, max_requests: {payments: 1}}
services:
  mail:
    kind: http
    routes: [{method: POST, path: /v3/mail/send, effect: true, idempotency_header: Idempotency-Key}]
known_failures: {}
