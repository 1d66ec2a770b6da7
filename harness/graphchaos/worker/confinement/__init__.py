"""The half of confinement that runs in the agent's processes."""
