description: Redis is 20 ms away, and the process dies with writes still queued. Only `sync` is safe.
graph: agents/orders.py:builder
checkpointer: valkey
services: [payments]
input: {amount: 4200}
faults:
  - {type: toxic, service: checkpointer, toxic: latency, attributes: {latency: 20}}
  - {type: kill, at: "node:pack:start", writes: lost}
known_failures: {async: [no_duplicate_effects], exit: [no_duplicate_effects]}
