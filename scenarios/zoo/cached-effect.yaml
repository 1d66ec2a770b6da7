description: A cached node does not run for the same input, so the second reminder is not sent.
extends: _order.yaml
graph: agents/receipts.py:cached_reminder
inputs: [{order_id: A-17}, {order_id: A-17}]
services: [mail]
expect: {effects: {mail: 2}, custom: figures.py:one_mail}
known_failures: {all: effects}
