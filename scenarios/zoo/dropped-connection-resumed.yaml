description: The charge was never saved, so resuming that thread in a new process charges again.
extends: dropped-connection.yaml
on_error: resume
expect: {effects: {payments: 2}}
known_failures: {all: no_duplicate_effects}
