description: The process dies after the money moves and before the reply. Every mode charges twice.
extends: _checkout.yaml
faults:
  - {type: kill, at: "payments:applied"}
known_failures:
  all: [no_duplicate_effects]  # kill_during_charge_keyed.yaml has the cure.
