description: It tries the service again.
extends: long-outage.yaml
graph: agents/people.py:probes
services:
  mail:
    kind: http
    routes: [{method: POST, path: /v3/mail/send, effect: true, idempotency_header: Idempotency-Key}]
known_failures: {}
