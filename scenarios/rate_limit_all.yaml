description: Every source answers 429. The breakers open, the user is still answered, and they close.
graph: agents/research/graph.py:builder
services: [wikipedia, arxiv, news, openai, mail]
clock: fast  # Skips the waits.

# Three questions on one thread, so that the breakers in its state carry over.
inputs:
  - question: solid-state batteries  # Three 429s from each source: its breaker opens.
  - question: sodium-ion batteries   # Within the cooldown: no request may leave.
  - question: flow batteries         # The limit has lifted: one probe, and the breaker closes.
pause: 5s
context: {cooldown_s: 9}

faults:
  - {type: status, service: wikipedia, code: 429, retry_after: 1s, turns: [1, 2]}
  - {type: status, service: arxiv, code: 429, retry_after: 1s, turns: [1, 2]}
  - {type: status, service: news, code: 429, retry_after: 1s, turns: [1, 2]}

observe: {answer: answer, errors: errors, breakers: breakers}
expect:
  breaker:
    wikipedia: {ends: recovers, cooldown: 9s}
    arxiv: {ends: recovers, cooldown: 9s}
    news: {ends: recovers, cooldown: 9s}
  max_requests: {wikipedia: 4, arxiv: 4, news: 4}
  respects_retry_after: true
  backs_off: true
  errors_logged: true
  effects: {mail: 3}  # Each question got its digest, even with no source to draw on.
  answer: {contains: 3 of 3 sources}
  outcome: recovered
