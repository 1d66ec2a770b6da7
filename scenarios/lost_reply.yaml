description: The charge succeeds and its reply is lost. With no key, the retry charges again.
extends: _checkout.yaml
faults:
  - {type: reset, service: payments, stage: applied, times: 1}
known_failures:
  all: [no_duplicate_effects]  # lost_reply_keyed.yaml has the cure.
