description: A tool never returns. Its timeout becomes a result, and the model tells the user.
extends: _react.yaml
input: {messages: [{role: user, content: "How much is invoice INV-7?"}]}
context: {tool_timeout_s: 5}
services:
  openai:
    script:
      - {when: timed out, say: The invoice service is not answering.}
      - tool_calls: [{name: get_invoice, args: {invoice_id: INV-7}}]
      - say: It is $12.50.
faults:
  - {type: timeout, service: invoices}
expect:
  answer: {contains: not answering}
  valid_conversation: true
  errors_logged: true
  outcome: degraded
