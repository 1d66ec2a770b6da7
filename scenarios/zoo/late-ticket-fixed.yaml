description: It sends a key, to a service that honours one.
extends: late-ticket.yaml
graph: agents/tickets.py:sends_a_key
services:
  desk:
    kind: http
    routes: [{method: POST, path: /tickets, effect: true, idempotency_header: Idempotency-Key}]
faults: {type: late, service: desk, times: 1}
known_failures: {}
