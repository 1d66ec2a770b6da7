description: The pool checks each connection before it lends it.
extends: dropped-connection.yaml
graph: agents/postgres.py:checked_pool
expect: {max_requests: {payments: 1}}
known_failures: {}
