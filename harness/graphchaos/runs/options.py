"""How to run: the flags that `run` and `explore` share."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from graphchaos.common.errors import UsageError

if TYPE_CHECKING:
    from graphchaos.scenario import Scenario

CHOICES = {
    "durability": ("sync", "async", "exit", "own"),
    "clock": ("real", "fast"),
    "isolation": ("fork", "spawn"),
    "network": ("auto", "toxiproxy", "docker", "direct"),
}
_MOST_DEFAULT_JOBS = 16


def require_choice(flag: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise UsageError(f"--{flag} {value}: choose from {', '.join(choices)}")


def locate_python(given: str | os.PathLike[str]) -> str:
    """A path, or the name of a program. Links are kept: they make a virtual environment."""
    path = os.path.expanduser(given)
    if not path:
        raise UsageError("--python needs the path of an environment or an interpreter")
    return os.path.abspath(path if os.path.lexists(path) else shutil.which(path) or path)


@dataclass(frozen=True, kw_only=True)
class Options:
    out: str | os.PathLike[str] | None = None
    durability: str | Sequence[str] = ()
    jobs: int | None = None
    seed: int | None = None
    clock: str | None = None
    isolation: str | None = None
    network: str = "auto"
    shard: str | None = None
    baseline: str | os.PathLike[str] | None = None
    max_slowdown: float | None = None
    cluster: str | None = None
    unconfined: bool = False
    show_output: bool = False
    pdb: bool = False
    python: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        for flag, choices in CHOICES.items():
            for value in (
                self.modes if flag == "durability" else filter(None, [getattr(self, flag)])
            ):
                require_choice(flag, value, choices)
        if self.jobs is not None and self.jobs < 1:
            raise UsageError("--jobs must be at least 1")
        if self.max_slowdown is not None and self.baseline is None:
            raise UsageError("--max-slowdown needs --baseline")
        if self.max_slowdown is not None and not self.max_slowdown >= 1:
            raise UsageError("--max-slowdown is a ratio of at least 1, such as 1.5")
        if self.pdb and (self.cluster or (self.jobs or 1) > 1):
            raise UsageError(
                "--pdb runs one trial at a time, here. Leave out --jobs and --cluster."
            )
        self.owns(0)
        if self.python is not None:
            object.__setattr__(self, "python", locate_python(self.python))

    @property
    def modes(self) -> list[str]:
        given = [self.durability] if isinstance(self.durability, str) else self.durability
        return list(dict.fromkeys(m.strip().lower() for each in given for m in each.split(",")))

    @property
    def job_count(self) -> int:
        """More than the cores, since a trial also waits: for the harness, or to retry."""
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return 1 if self.pdb else self.jobs or min((cores or 1) + 2, _MOST_DEFAULT_JOBS)

    def owns(self, number: int) -> bool:
        """Whether the piece of work with this number falls to this shard."""
        if self.shard is None:
            return True
        match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", self.shard)
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise UsageError(f"--shard {self.shard}: write I/N, with I from 1 to N, such as 2/3")
        return number % int(match[2]) == int(match[1]) - 1

    def applied_to(self, scenario: Scenario) -> Scenario:
        if self.pdb and scenario.command:
            raise UsageError(
                f"--pdb: {scenario.name} is a command, not a graph. Try --show-output."
            )
        update: dict[str, Any] = {"seed": self.seed, "clock": self.clock, "python": self.python}
        if self.unconfined:
            update["confine"] = False
        if scenario.entry and self.modes:
            update["durability"] = self.modes
        if scenario.graph and self.modes:
            update["durability"] = [mode for mode in self.modes if mode != "own"]
            if not update["durability"]:
                raise UsageError(f"--durability own: {scenario.name} is a graph, not a command")
        update = {key: value for key, value in update.items() if value is not None}
        return scenario.model_copy(update=update) if update else scenario
