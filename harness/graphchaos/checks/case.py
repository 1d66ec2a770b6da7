"""What a check is given: a history, its baseline and the scenario."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from graphchaos.checks.baseline import Baseline, Slot, Tally
from graphchaos.checks.story import Story
from graphchaos.faults import BaseFault
from graphchaos.history import events, words
from graphchaos.history.log import History
from graphchaos.paths import MISSING, dig
from graphchaos.results import Evidence, Finding
from graphchaos.scenario import Scenario

_MOST_EVIDENCE = 8


class NoEvidence(Exception):
    """The history holds nothing that this check could have failed on."""


class Case(Story):
    def __init__(
        self,
        history: History,
        baseline: Baseline,
        scenario: Scenario,
        mode: str,
        faults: Sequence[BaseFault],
    ) -> None:
        super().__init__(history)
        self.baseline = baseline
        self.scenario = scenario
        self.mode = mode
        self.faults = faults

    @cached_property
    def tallies(self) -> dict[Slot, list[Tally]]:
        return self.baseline.tally(self)

    @cached_property
    def _lines(self) -> dict[int, int]:
        return {id(event): line for line, event in enumerate(self.history)}

    def finding(
        self,
        message: str,
        *,
        expected: str,
        fix: str = "",
        proof: Iterable[events.Event | None] = (),
        about: events.Request | None = None,
        **where: str | None,
    ) -> Finding:
        """`about` gives the service, node and source, unless they are stated."""
        lines = sorted({self._lines[id(event)] for event in proof if event is not None})
        if len(lines) > _MOST_EVIDENCE:
            lines = [*lines[: _MOST_EVIDENCE - 2], *lines[-2:]]
        proven = (self.history.events[line] for line in lines)
        evidence = [
            Evidence(event=line, t=round(event.t, 3), text=words.describe(event))
            for line, event in zip(lines, proven, strict=True)
        ]
        if about:
            where = {"service": about.service, "node": about.node, "source": about.source} | where
        fields: dict[str, Any] = {"message": message, "expected": expected, "fix": fix} | where
        return Finding(check="", evidence=evidence, **fields)

    def require_completion(self) -> events.TurnEnded:
        if not self.completed or self.last_ending is None:
            raise NoEvidence("the last turn did not return")
        return self.last_ending

    def require_path(self, path: str) -> None:
        """A path that the state cannot have is a typing mistake, not the agent's."""
        channels = {
            name for ready in self.history.of(events.ProcessReady) for name in ready.channels
        }
        endings = (*self.returned.values(), *self.baseline.first.returned.values())
        root = path.partition(".")[0] or "."
        if root not in channels and all(dig(end.state, root) is MISSING for end in endings):
            raise NoEvidence(f"the state has no '{root}'")
