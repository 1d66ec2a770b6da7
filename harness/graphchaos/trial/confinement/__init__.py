"""The harness's half of confinement."""
