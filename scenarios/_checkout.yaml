# What the checkout scenarios share.
graph: agents/checkout.py:builder
services: [payments, mail]
input: {order_id: A-17, amount: 42000}
answers: {approve: true}
observe: {errors: errors}
