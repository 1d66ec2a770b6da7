description: The gateway is killed as it pays. The client sends again, and the thread goes on.
extends: _services.yaml
services: [payments]
root: ../agents
command:
  run: uvicorn react.gateway:app --port ${port}
  ready: /health
  path: /v1/chat/completions
  headers: {X-Thread-Id: "${thread}"}
  fails_if: I could not finish
env: {THREADS_DB: "${tmp}/threads.db"}
inputs:
  - messages: [{role: user, content: Pay invoice INV-7.}]
  - messages: [{role: user, content: approve INV-7}]
faults:
  - {type: kill, at: "payments:applied"}
expect:
  answer: {contains: Invoice INV-7 is paid.}
  effects: {payments: 1}
  max_requests: {openai: 3, invoices: 1}  # A thread that was lost would start again.
