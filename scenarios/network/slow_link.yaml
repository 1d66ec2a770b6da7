description: Two links are slow but within the timeout. Nothing is retried, and nothing is lost.
extends: ../_research.yaml
input: {question: solid-state batteries}
faults:
  - {type: toxic, service: wikipedia, toxic: latency, attributes: {latency: 500}}  # ms
  - {type: toxic, service: news, toxic: bandwidth, attributes: {rate: 8}}          # KB/s
expect:
  same_state: [answer]
  max_requests: {wikipedia: 1, news: 1}
  breaker: {wikipedia: stays_closed, news: stays_closed}
  outcome: recovered
