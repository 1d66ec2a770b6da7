description: The user's id is kept in a global, so one user's search is made for another.
extends: _zoo.yaml
graph: agents/tenants.py:shares_a_global
input: {user_id: ada}
services: [wikipedia]
faults: {type: users, at: "node:look_up:start"}
known_failures: {all: users_apart}
