graph: "../../shop.py:tickets"
input: {ref: ID-4012}
# Change `effect: guessed` or `effect: unsure` to true where a request changes something, and to
# false where it does not. Keep `idempotency_header` if the real service honours it.
services:
  crm:
    kind: http
    hosts: crm.example
    routes:
      - {method: POST, path: /tickets, json: {}, effect: guessed, idempotency_header: Idempotency-Key}
# An error that leaves the graph is no bug by itself: the thread is resumed.
on_error: resume
explore: all
# Made-up arguments reach real tools, so the agent runs in a copy of its folder.
confine: true
clock: fast
timeout: "5m"
