description: SIGTERM drains the graph, so the node ends and is saved.
extends: no-drain.yaml
faults: [{type: kill, at: "payments:applied", signal: TERM, drain: true, grace: 1m}]
expect: {effects: {payments: 1}}
known_failures: {}
