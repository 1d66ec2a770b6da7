description: A half-open breaker lets three requests through to a service that is still down.
extends: _zoo.yaml
graph: agents/breaker.py:probes_thrice
inputs: [{query: a}, {query: b}, {query: c}, {query: d}]
pause: 61s
services: [wikipedia]
observe: {breakers: {wikipedia: breaker}}
faults: {type: status, service: wikipedia, code: 503}
expect: {breaker: {wikipedia: {ends: opens, probes: 1}}}
known_failures: {all: breaker}
