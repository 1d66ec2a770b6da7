description: A branch fails while its sibling awaits the reply to a charge, which is then made again.
extends: _order.yaml
graph: agents/guards.py:unkeyed_sibling
services: [payments, wikipedia]
faults:
  - {type: outage, service: wikipedia}
  - {type: hang, service: payments, stage: applied, times: 1}
known_failures: {all: no_duplicate_effects}
