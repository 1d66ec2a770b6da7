# payments applied create charge (amount=4200, currency="usd") twice; the process died before
# charge could be saved, so it ran again
# Fix: Send an idempotency key made from the work's own id, such as the order id.
version: 1
graph: ../../shop.py:builder
root: ../..
input: {amount: 4200}
services: [payments]
durability: exit
faults:
  - {type: kill, at: payments:applied}
expect: {state: {paid: true}}
