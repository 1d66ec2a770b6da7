description: One of three branches fails, and nothing says so.
extends: _lookup.yaml
graph: agents/research.py:no_trace
services: [arxiv, news]
observe: {answer: answer, errors: errors}
faults: [{type: status, service: arxiv, code: 503}]
expect: {errors_logged: true, answer: true, outcome: degraded}
known_failures: {all: errors_logged}
