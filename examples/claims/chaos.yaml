# The ledger applies a refund once for each idempotency key.
assume:
  POST ledger.example/refunds: keyed
