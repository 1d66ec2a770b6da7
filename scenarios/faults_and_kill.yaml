description: A breaker opens, and then the process dies. The next process still honours it.
extends: _research.yaml
inputs:
  - question: solid-state batteries
  - question: sodium-ion batteries
faults:
  - {type: status, service: arxiv, code: 503}
  - {type: kill, at: "node:write:start", turn: 1}
expect:
  answer: {contains: [2 of 3 sources, "Missing: arxiv"]}
  breaker: {arxiv: opens}
  max_requests: {arxiv: 3}
  errors_logged: true
  effects: {mail: 2}
known_failures:
  exit: [max_requests]  # The open breaker died with the process, so arXiv is asked three more times.
