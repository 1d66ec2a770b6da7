description: The mail has a key, and a provider that honours it.
extends: time-travel.yaml
graph: agents/receipts.py:mails_with_key
services:
  mail:
    kind: http
    routes: [{method: POST, path: /v3/mail/send, effect: true, idempotency_header: Idempotency-Key}]
expect: {effects: {mail: 1}}
known_failures: {}
