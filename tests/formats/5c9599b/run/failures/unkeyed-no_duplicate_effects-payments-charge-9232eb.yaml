# payments applied create charge (amount=4200, currency="usd") twice; the process died before
# charge could be saved, so it ran again
# Fix: Send an idempotency key made from the work's own id, such as the order id.
graph: ${project}/shop.py:unkeyed
input: {ref: A-17, amount: 4200}
services: {payments: {}, books: {kind: sqlite, path: shop.db}}
allow: [file:notes.txt]
clock: fast
durability: sync
faults:
  - {type: kill, at: payments:applied}
