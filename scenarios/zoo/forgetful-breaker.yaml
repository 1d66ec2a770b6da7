description: The breaker's count is wiped in every turn, so it never opens.
extends: _lookup.yaml
graph: agents/breaker.py:forgets
inputs: [{query: one}, {query: two}, {query: three}, {query: four}, {query: five}, {query: six}]
observe: {breakers: {wikipedia: breaker}}
faults: [{type: status, service: wikipedia, code: 503}]
expect:
  breaker: {wikipedia: {ends: opens, cooldown: 60s}}
  custom: figures.py:six_requests
known_failures: {all: breaker}
