description: The model is down. The user gets the titles that were found, without a summary.
extends: _research.yaml
input: {question: solid-state batteries}
faults:
  - {type: status, service: openai, code: 503}
expect:
  answer: {contains: [could not write a summary, 3 of 3 sources]}
  max_requests: {openai: 3}
  backs_off: true
  errors_logged: true
  outcome: degraded
