description: arXiv never answers. The other two sources are used, and the answer says so.
extends: _research.yaml
input: {question: solid-state batteries}
context: {timeout_s: 2}
faults:
  - {type: timeout, service: arxiv}
expect:
  answer: {contains: [2 of 3 sources, "Missing: arxiv"]}
  breaker: {arxiv: opens, wikipedia: stays_closed, news: stays_closed}
  max_requests: {arxiv: 3}
  backs_off: true
  errors_logged: true
  outcome: degraded
