description: Time travel to before a mail sends it again.
extends: _order.yaml
graph: agents/receipts.py:mails_then_packs
services: [mail]
faults: [{type: rewind, before: mail}]
expect: {effects: {mail: 2}}
known_failures: {all: no_duplicate_effects}
