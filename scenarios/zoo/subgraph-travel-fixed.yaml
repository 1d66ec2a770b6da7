description: The mail is sent before the subgraph, which can then be run again.
extends: time-travel-fixed.yaml
graph: agents/receipts.py:mails_then_ships
faults: [{type: rewind, before: ship/pack}]
expect: {max_requests: {mail: 1}}
