description: The news service fails when a question is asked again, so its earlier reply is used.
extends: _research.yaml
inputs:
  - question: solid-state batteries
  - question: solid-state batteries
faults:
  - {type: status, service: news, code: 500, turns: 2}
expect:
  answer: {contains: [3 of 3 sources, "From the cache: news"]}
  errors_logged: true
  outcome: degraded
