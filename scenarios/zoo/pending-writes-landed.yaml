description: The same agent and the same crash charge once if the pending writes win the race.
extends: pending-writes.yaml
faults: [{type: kill, at: "checkpoint:1:before", writes: landed}]
expect: {effects: {payments: 1}}
known_failures: {}
