description: The same kill, with the gateway as an `entry`, where its graph's nodes are seen too.
extends: _services.yaml
services: [payments]
root: ../agents
entry: react.gateway:app
headers: {X-Thread-Id: invoices}
clock: fast
inputs:
  - method: POST
    path: /v1/chat/completions
    json: {messages: [{role: user, content: Pay invoice INV-7.}]}
  - method: POST
    path: /v1/chat/completions
    json: {messages: [{role: user, content: approve INV-7}]}
faults:
  - {type: kill, at: "payments:applied"}
expect:
  answer: {contains: Invoice INV-7 is paid.}
  effects: {payments: 1}
  max_requests: {openai: 3, invoices: 1}
