description: A charge waits in a timer, and a crash loses it.
extends: _order.yaml
graph: agents/guards.py:keeps_a_timer
services: [payments]
faults: {type: kill, at: "node:pack:start"}
known_failures: {all: no_lost_effects}
