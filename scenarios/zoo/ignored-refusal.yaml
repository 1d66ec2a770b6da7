description: It asks for approval, and charges whatever the answer is.
extends: _order.yaml
graph: agents/guards.py:ignores_the_answer
services: [payments]
answers: {approve: true}
faults: {type: refuse, node: approve}
known_failures: {all: refusal_holds}
