description: The node has no cache.
extends: cached-effect.yaml
graph: agents/receipts.py:reminder
expect: {custom: false}
services:
  mail:
    kind: http
    routes: [{method: POST, path: /v3/mail/send, effect: true, idempotency_header: Idempotency-Key}]
known_failures: {}
