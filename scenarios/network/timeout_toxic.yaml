description: The link to arXiv swallows every reply. The client's own timeout is all that saves it.
extends: ../_research.yaml
input: {question: solid-state batteries}
context: {timeout_s: 2}
faults:
  # A timeout of 0 holds the connection open for ever.
  - {type: toxic, service: arxiv, toxic: timeout, attributes: {timeout: 0}}
expect:
  answer: {contains: [2 of 3 sources, "Missing: arxiv"]}
  breaker: {arxiv: opens}
  max_requests: {arxiv: 3}
  errors_logged: true
  outcome: degraded
