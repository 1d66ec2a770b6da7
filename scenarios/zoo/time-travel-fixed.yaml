description: The rewind stops after the mail.
extends: time-travel.yaml
faults: [{type: rewind, before: pack}]
expect: {effects: {mail: 1}}
known_failures: {}
