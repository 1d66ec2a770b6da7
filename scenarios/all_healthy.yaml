description: With no faults the answer draws on all three sources, each asked once.
extends: _research.yaml
input: {question: solid-state batteries}
expect:
  answer: {contains: 3 of 3 sources}
  state: {errors: []}
  breaker: {wikipedia: stays_closed, arxiv: stays_closed, news: stays_closed}
  max_requests: {wikipedia: 1, arxiv: 1, news: 1, openai: 1}
  effects: {mail: 1}
