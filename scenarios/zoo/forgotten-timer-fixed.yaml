description: It hands the job to a service that keeps it.
extends: _order.yaml
graph: agents/guards.py:saves_the_job
services:
  jobs: {kind: http, routes: [{method: PUT, path: "/charges/{id}", effect: true, idempotent: true}]}
faults: {type: kill, at: "node:pack:start"}
known_failures: {}
