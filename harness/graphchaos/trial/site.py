"""What a service that starts something is handed, for one trial."""

from __future__ import annotations

from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path

from graphchaos.plugin.probes import Probe
from graphchaos.trial.gate import Gate
from graphchaos.trial.run_resources import RunResources
from graphchaos.trial.sandbox import Sandbox
from graphchaos.trial.state import TrialState


@dataclass
class Site:
    name: str
    trial: TrialState
    shared: RunResources
    stack: AsyncExitStack  # Closed when the trial has ended, and its end state has been read.
    thread: str
    root: Path  # The agent's working directory.
    folder: Path  # For this service alone. It outlives a kill, and does not exist yet.
    seal_log: Path
    sandbox: Sandbox | None

    # The service fills these in.
    url: str | None = None  # For `<NAME>_URL` and `${NAME.url}`.
    url_parts: dict[str, str] = field(default_factory=dict)  # Those that the service lists.
    allow: list[str] = field(default_factory=list)  # Addresses that the seal lets through.
    passwords: list[str] = field(default_factory=list)
    probe: Probe | None = None  # In place of the service's own.

    @property
    def tmp(self) -> Path:
        return self.shared.scratch / self.thread / "tmp"

    @property
    def gate(self) -> Gate:
        return self.trial.gates[self.name]
