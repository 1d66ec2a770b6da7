extends: _zoo.yaml
input: {order_id: A-17, amount: 4200}
