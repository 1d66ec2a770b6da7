"""What a search is asked to do, and the scenario under which each of its trials runs."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from graphchaos.common.errors import UsageError
from graphchaos.formats.values import Invalid, parse_duration
from graphchaos.runs.options import require_choice
from graphchaos.scenario import Scenario, project
from graphchaos.search.candidates import Reach


@dataclass(frozen=True, kw_only=True)
class Search:
    only: str | Sequence[str] = ()
    all: bool = False
    depth: int = 1
    budget: str | float | None = None
    drain: bool = False
    deploy_from: str | None = None
    exhaustive: bool = False
    began: float = field(default_factory=time.monotonic, init=False)

    def takes_all(self, scenario: Scenario) -> bool:
        return not self._families(scenario)

    def _families(self, scenario: Scenario) -> list[str]:
        """Empty for all of them."""
        given = self.only or (() if self.all else scenario.explore or ())
        given = [given] if isinstance(given, str) else given
        names = [name.strip().lower() for each in given for name in each.split(",")]
        return [] if "all" in names else names

    def reach(self, scenario: Scenario) -> Reach:
        known = scenario.registry.strategies
        names = self._families(scenario)
        for name in names:
            require_choice("only", name, list(known))
        if self.only and self.all:
            raise UsageError("give --only or --all, not both")
        flags = frozenset(f for f, on in (("drain", self.drain), ("from", self.deploy_from)) if on)
        for name in names:
            if "from" in known[name].flags and not self.deploy_from:
                raise UsageError(f"--only {name} needs the older graph: --from FILE.py:NAME")
        if not names:
            # A family that has flags of its own is asked for by giving one.
            names = [n for n, s in known.items() if not s.flags or flags.intersection(s.flags)]
        chosen = tuple(strategy for name, strategy in known.items() if name in names)
        for flag in flags.difference(*(strategy.flags for strategy in chosen)):
            readers = (name for name, strategy in known.items() if flag in strategy.flags)
            raise UsageError(f"--{flag} needs --only {' or '.join(readers)}")
        stores = frozenset(n for n, each in scenario.services_under(()).items() if each.keeps_data)
        old = tuple(strategy for strategy in chosen if "from" in strategy.flags)
        new = tuple(strategy for strategy in chosen if strategy not in old)
        named = frozenset(self._families(scenario))
        return Reach(
            new, flags, stores, scenario, self._old_graph(scenario), old, named, self.exhaustive
        )

    def _old_graph(self, scenario: Scenario) -> str | None:
        if not self.deploy_from:
            return None
        if scenario.graph is None:
            raise UsageError("--from needs a graph, not a command or an entry")
        try:
            project.resolve_graph(old := project.anchor(self.deploy_from, Path.cwd()))
        except Invalid as error:
            raise UsageError(f"--from: {error}") from None
        return old

    @property
    def budget_s(self) -> float:
        try:
            return math.inf if self.budget is None else parse_duration(self.budget)
        except Invalid as error:
            raise UsageError(f"--budget: {error}") from None


def healing(scenario: Scenario) -> Scenario:
    """To raise under a fault is no bug, if the thread can then be resumed to a sound end."""
    is_stated = "on_error" in scenario.model_fields_set
    return (scenario if is_stated else scenario.model_copy(update={"on_error": "retry"})).thorough()
