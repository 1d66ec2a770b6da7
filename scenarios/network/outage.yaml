description: Wikipedia refuses connections for one question, and is back for the next.
extends: ../_research.yaml
inputs:
  - question: solid-state batteries
  - question: sodium-ion batteries
pause: 2s
context: {cooldown_s: 1}
faults:
  - {type: down, service: wikipedia, turns: 1}
expect:
  breaker: {wikipedia: recovers}
  answer: {contains: 3 of 3 sources}
  backs_off: true
  errors_logged: true
  outcome: recovered
