description: Every source fails in its own way. The default answer invents nothing.
extends: _research.yaml
input: {question: solid-state batteries}
faults:
  - {type: reset, service: wikipedia}
  - {type: corrupt, service: arxiv, how: html}  # A 200, which must not pass for "no papers".
  - {type: status, service: news, code: 401}
expect:
  answer: {contains: [will not guess, 0 of 3 sources]}
  max_requests: {openai: 0}  # With no notes, a model could only make something up.
  no_futile_retries: true
  errors_logged: true
  outcome: degraded
