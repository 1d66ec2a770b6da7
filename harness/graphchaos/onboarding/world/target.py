"""A graph or an entry whose world is to be worked out."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from graphchaos.onboarding.world.stated import beside
from graphchaos.onboarding.world.text import with_paths
from graphchaos.scenario.entry import EntryKind
from graphchaos.scenario.extends import services_by_name
from graphchaos.scenario.project import PROJECT_FILE, default_root


@dataclass(frozen=True)
class Target:
    name: str
    where: Path | str  # A file, or a module.
    attribute: str
    root: Path
    env: dict[str, str]
    python: Path | None = None  # None for our own.
    stated: dict[str, Any] = field(default_factory=dict)  # By the root's `chaos.yaml`.
    entry: EntryKind | None = None  # None for a graph alone.
    likely: frozenset[str] = frozenset()  # The functions that seem to lead to a graph's run.
    graphs: tuple[Target, ...] = ()  # To test alone, if this entry does not get to them.
    notes: tuple[str, ...] = ()  # What else the project has.

    @property
    def reaches_only_fakes(self) -> bool:
        """Whether the user has let nothing real through."""
        services = services_by_name(self.stated.get("services") or {}).values()
        has_a_way_out = self.stated.get("allow") or any("upstream" in each for each in services)
        return self.stated.get("confine") is not False and not has_a_way_out

    def completed(self, keys: dict[str, Any]) -> dict[str, Any]:
        """What was worked out, with the agent's environment and with what the user has stated."""
        environment = {"python": self.python} if self.python else {}
        return beside(environment | keys, self.stated, self.root / PROJECT_FILE)

    def head(self, folder: Path) -> dict[str, Any]:
        """The keys that name it, in a scenario that lies in that folder."""
        reference = ":".join(filter(None, (with_paths(self.where, folder), self.attribute)))
        is_usual = (
            isinstance(self.where, Path) and default_root(f"{self.where}:", folder) == self.root
        )
        return {"entry" if self.entry else "graph": reference} | (
            {} if is_usual else {"root": self.root}
        )
