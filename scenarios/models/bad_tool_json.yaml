description: The arguments of the paying call are not JSON. The model is told, and tries again.
extends: _react.yaml
services:
  payments: {}
  openai:
    script:
      # Once the agent has reported the error, this second script takes over.
      - {when: bad arguments, tool_calls: &look [{name: get_invoice, args: {invoice_id: INV-7}}]}
      - {when: bad arguments, tool_calls: *look}
      - {when: bad arguments, tool_calls: &pay [{name: pay_invoice, args: {invoice_id: INV-7, amount: 1250}}]}
      - {when: bad arguments, say: Invoice INV-7 is paid.}
      - tool_calls: *look
      - tool_calls: *pay
      - say: Invoice INV-7 is paid.
faults:
  - {type: corrupt, service: openai, how: invalid_tool_json, nth: 2, times: 1}
expect:
  answer: {contains: is paid}
  state: {errors.0.source: model}
  valid_conversation: true
  effects: {payments: 1}
