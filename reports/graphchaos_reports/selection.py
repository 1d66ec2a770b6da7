"""Which trials get the page's limited room."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from graphchaos_reports.folder import Record


def scenarios_in_turn(trials: Iterable[Record]) -> list[Record]:
    """Every scenario's first trial comes before any scenario's second, so that a cut is fair."""
    seen = Counter[str]()

    def turn(trial: Record) -> int:
        seen[trial["scenario"]] += 1
        return seen[trial["scenario"]]

    return sorted(trials, key=turn)
