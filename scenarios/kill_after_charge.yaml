description: The process dies one step after a charge that has no idempotency key.
extends: _checkout.yaml
faults:
  - {type: kill, at: "node:pack:start"}
expect:
  state: {status: done}
known_failures:
  exit: [no_duplicate_effects]  # The charge was never checkpointed, so it is made again.
