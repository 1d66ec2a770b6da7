description: Wikipedia answers 503 twice. Retries absorb it, and the user sees nothing.
extends: _research.yaml
input: {question: solid-state batteries}
faults:
  - {type: status, service: wikipedia, code: 503, times: 2}  # A third would open the breaker.
expect:
  same_state: [answer]  # The same as in a run with no faults.
  breaker: {wikipedia: stays_closed}
  backs_off: true
  no_lost_replies: true
  outcome: recovered
