root: agents
clock: fast
timeout: 10m  # The fast clock skips waits, so a long limit costs nothing.
durability: sync
