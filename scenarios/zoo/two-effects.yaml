description: One node charges and mails. When the mail fails, the retry charges again.
extends: _order.yaml
graph: agents/receipts.py:one_node
services: [payments, mail]
faults: [{type: status, service: mail, code: 503, times: 1}]
expect: {effects: {payments: 2, mail: 1}}
known_failures: {all: no_duplicate_effects}
