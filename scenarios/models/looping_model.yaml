description: The model calls the same tool for ever. The agent stops it after ten iterations.
extends: _react.yaml
input: {messages: [{role: user, content: "How much is invoice INV-7?"}]}
services:
  openai:
    script:
      - tool_calls: [{name: get_invoice, args: {invoice_id: INV-7}}]
      - say: It is $12.50.
faults:
  - {type: corrupt, service: openai, how: tool_loop, nth: 2}
expect:
  answer: {contains: limit of 10 steps}
  max_requests: {openai: 10}
  max_tokens: 10000
