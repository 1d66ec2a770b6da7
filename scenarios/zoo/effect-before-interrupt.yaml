description: A charge before interrupt() is made again with the answer. It takes no fault.
extends: _order.yaml
graph: agents/receipts.py:charges_then_asks
services: [payments]
answers: {approve: true}
# Stating `effects: {payments: 2}` would tell the harness that both charges are meant.
expect: {custom: figures.py:two_charges}
known_failures: {all: no_duplicate_effects}
