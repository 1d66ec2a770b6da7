"""Bounds on input and on a trial. Each is far above real use; docs/limits.md lists them."""

SCENARIO_BYTES = 1024 * 1024
SCENARIO_DEPTH = 64
SCENARIO_VALUES = 50_000  # After aliases are expanded.
SCENARIO_EXPANDED_CHARS = 16 * SCENARIO_BYTES
EXTENDS_DEPTH = 16
OPENAPI_BYTES = 64 * 1024 * 1024

BODY_BYTES = 32 * 1024 * 1024  # A request to a service, or an upstream's reply.
SAVED_BODY_CHARS = 2000
SAVED_OUTPUT_BYTES = 64 * 1024  # Of each process: half from the start, half from the end.
STATE_VALUES = 200_000
STATE_CHARS = 8_000_000  # Of all the text in a state.
TRIAL_EVENTS = 50_000
STORE_CALLS = 5_000  # Recorded, of one process's calls to the long-term store.
COPY_BYTES = 512 * 1024 * 1024  # Of a file or a folder that each trial gets a copy of.
COPY_FILES = 20_000

START_TIMEOUT_S = 120.0  # For a process to start. The default of `start_timeout`.
ROUND_PATIENCE_S = 5.0  # Real time, for an endless loop's next round after the last turn.
