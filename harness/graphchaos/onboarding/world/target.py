"""A graph whose world is to be worked out."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from graphchaos.onboarding.world.stated import beside
from graphchaos.scenario.project import PROJECT_FILE


@dataclass(frozen=True)
class Target:
    name: str
    where: Path | str  # A file, or a module.
    attribute: str
    root: Path
    env: dict[str, str]
    python: Path | None = None  # None for our own.
    stated: dict[str, Any] = field(default_factory=dict)  # By the root's `chaos.yaml`.

    def completed(self, keys: dict[str, Any]) -> dict[str, Any]:
        """What was worked out, with the agent's environment and with what the user has stated."""
        environment = {"python": self.python} if self.python else {}
        return beside(environment | keys, self.stated, self.root / PROJECT_FILE)

    @property
    def reference(self) -> str:
        return f"{self.where}:{self.attribute}"
