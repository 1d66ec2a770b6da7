description: The primary model answers 429. After its retries, the second provider does the work.
extends: _react.yaml
services:
  payments: {}
  anthropic:
    script:
      - tool_calls: [{name: pay_invoice, args: {invoice_id: INV-7, amount: 1250}}]
      - say: The fallback paid INV-7.
faults:
  - {type: status, service: openai, code: 429, retry_after: 1s}
expect:
  answer: {contains: The fallback paid INV-7.}
  max_requests: {openai: 6}  # Three for each of two steps: only one layer retries.
  respects_retry_after: true
  errors_logged: true
  effects: {payments: 1}
