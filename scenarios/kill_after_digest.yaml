description: The process dies as its digest is accepted. No durability mode can save that step.
extends: _research.yaml
input: {question: solid-state batteries}
faults:
  - {type: kill, at: "mail:applied"}
known_failures:
  all: [no_duplicate_effects]  # The mail service takes no idempotency key.
