"""The runs so far, what they have reached, and what they still lack."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from pathlib import Path

from graphchaos.history import events
from graphchaos.onboarding.world import code
from graphchaos.onboarding.world.alternatives import is_a_reply
from graphchaos.onboarding.world.draft import Draft
from graphchaos.onboarding.world.guesses import Place
from graphchaos.onboarding.world.observation import Observation


@dataclass
class Coverage:
    draft: Draft
    root: Path
    tried: list[Observation] = field(default_factory=list)
    # Each with whether a run that ended has reached it.
    reached: set[tuple[Hashable, bool]] = field(default_factory=set)
    has_put_off_reads: bool = False  # Runs that went round a broken tool were left out.

    def copy(self) -> Coverage:
        return replace(self, tried=list(self.tried), reached=set(self.reached))

    @property
    def ended(self) -> list[Observation]:
        return [each for each in self.tried if not each.obstacle]

    def like(self, seen: Observation) -> list[Observation]:
        """Those that sent an app the same requests."""
        return [each for each in self.tried if each.choice.operations == seen.choice.operations]

    def is_news(self, seen: Observation, *, by_use: bool = True) -> bool:
        """One more line, or one more clause of a condition, may be a step towards a node.

        It is news only once.
        """
        ended = not seen.obstacle
        uses = (repr(use) for use in seen.notes["used"] if by_use)
        news = {(each, ended) for each in (*seen.features, *seen.lines, *uses)} - self.reached
        self.reached |= news | {(each, False) for each, _ in news}
        return bool(news)

    def is_dull(self, seen: Observation) -> bool:
        """Whether it has at most new lines to show."""
        return all((each, not seen.obstacle) in self.reached for each in seen.features)

    def meets_a_model(self, seen: Observation) -> bool:
        """A value may open the way to a model that no run has spoken to yet."""
        asked = {f for f in seen.features if isinstance(f, tuple) and f[0] == "request"}
        earlier = features_of([each for each in self.tried if each is not seen])
        return any(self.draft.is_model(each[1]) for each in asked - earlier)

    def nodes(self) -> set[Hashable]:
        graphs = (each.graph for each in self.tried if each.graph)
        return {("node", name) for graph in graphs for name in graph.all_nodes if "__" not in name}

    def tools(self, how: str) -> set[Hashable]:
        names = {name for each in self.tried if each.graph for name in each.graph.tools}
        return {(how, name) for name in names - self.draft.refused_tools.keys()}

    def lacks_something(self) -> bool:
        return self._lacks(self.nodes() | self.tools("returned"))

    def may_lead_on(self, start: Observation, place: Place) -> bool:
        """A tool that has only failed is no reason to vary a run that does not call it."""
        called = {("returned", each.tool) for each in start.history.of(events.ToolStarted)}
        wanted = self.nodes() | (self.tools("returned") & called)
        if not is_a_reply(self.draft, place):
            return self._lacks(wanted | self.tools("started"))
        # It is the model that calls a tool, and a made-up one pays no heed to a service's reply.
        graphs = (each.graph for each in self.tried if each.graph)
        return self._lacks(wanted - {("node", name) for each in graphs for name in each.tool_nodes})

    def _lacks(self, wanted: set[Hashable]) -> bool:
        """Whether the runs that ended have missed one of those, or a line that acts."""
        return not {"ends", *wanted} <= features_of(self.ended) or self.lacks_an_act()

    def lacks_an_act(self) -> bool:
        lines = set[code.Line]().union(*(each.lines for each in self.ended))
        return not code.acts(self.root, lines).keys() <= lines


def features_of(runs: list[Observation]) -> set[Hashable]:
    return set[Hashable]().union(*(each.features for each in runs))
