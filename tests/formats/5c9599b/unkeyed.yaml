graph: shop.py:unkeyed
input: {ref: A-17, amount: 4200}
durability: sync
clock: fast
services:
  payments: {}
  books: {kind: sqlite, path: shop.db}
allow: ["file:notes.txt"]
