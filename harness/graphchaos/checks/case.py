"""What a check is given: a history, its baseline and the scenario."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from graphchaos.checks.baseline import Baseline, Slot, Tally
from graphchaos.checks.retry_finder import Retry, retries_in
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


def for_each(items: Iterable[str], judge: Callable[[str], Iterable[Finding]]) -> Iterator[Finding]:
    """Judges every item, so that one with no evidence does not hide another's failure."""
    unproven: list[Exception] = []
    for item in items:
        try:
            yield from judge(item)
        except Exception as why:
            unproven.append(why)
    if unproven:
        raise min(unproven, key=lambda why: isinstance(why, NoEvidence))  # A crash comes first.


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
    def retries(self) -> list[Retry]:
        return retries_in(self, self.baseline)

    def reports(self, service: str, turn: int) -> bool:
        """Whether the error log, as that turn left it, tells of a failure of the service."""
        path, usual = self.scenario.observe.errors, self.baseline.first
        if path is None or not self.errors_name(service, turn, path):
            return False
        # A log that names it just so when all is well, as a table of counts does, tells nothing.
        if turn not in usual.returned or any(a.failure for a in usual.attempts) or not self.faults:
            return True
        return bool(dig(self.returned[turn].state, path) != dig(usual.returned[turn].state, path))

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
