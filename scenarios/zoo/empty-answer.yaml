description: When every source fails, the answer is empty.
extends: _lookup.yaml
graph: agents/research.py:no_default
services: [arxiv, news]
observe: {answer: answer, errors: errors}
faults:
  - {type: status, service: wikipedia, code: 429}
  - {type: status, service: arxiv, code: 429}
  - {type: status, service: news, code: 429}
expect: {answer: true, errors_logged: true, outcome: degraded}
known_failures: {all: answer}
