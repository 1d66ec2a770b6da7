description: It looks before it retries, but the first request is still on its way.
extends: _order.yaml
graph: agents/tickets.py:looks_first
services:
  desk: {kind: http, routes: [{resource: /tickets}]}
on_error: retry
faults: {type: late, service: desk, nth: 2, times: 1}
known_failures: {all: no_duplicate_effects}
