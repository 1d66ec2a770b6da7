"""Which failures the agent reported, going by who wrote each entry of its error log, and when."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from graphchaos.formats.paths import dig, entries
from graphchaos.history import events
from graphchaos.judging.failures import Failure
from graphchaos.judging.history_view import HistoryView, names


@dataclass(frozen=True)
class Report:
    entry: Any
    written: events.Logged | events.TurnEnded  # Of a command we see only how its turns end.

    def is_by(self, request: events.Request) -> bool:
        task = self.written.task if isinstance(self.written, events.Logged) else None
        return task is not None and f"{request.task}/".startswith(f"{task}/")


class ErrorLog:
    def __init__(
        self,
        view: HistoryView,
        usual: HistoryView,
        path: str | None,
        failures: list[Failure],
        services: Iterable[str],
    ) -> None:
        self.reports = list(_reports(view, usual, path)) if path else []
        self.reported: dict[Failure, Report] = {}
        self._services = list(services)
        # A log that is written to when all is well must name what it means.
        self._only_errors = not (path and any(_log(usual, turn, path) for turn in usual.returned))
        for report in self.reports:
            for failure in self._told_of(report, failures):
                self.reported.setdefault(failure, report)

    def _told_of(self, report: Report, failures: list[Failure]) -> Iterator[Failure]:
        before = [failure for failure in failures if failure.t <= report.written.t]
        named = [service for service in self._services if names(report.entry, service)]
        if not named and self._only_errors:
            meant = {
                f.request.service
                for f in before
                if f.request.turn == report.written.turn
                and (report.is_by(f.request) or _mentions(report, f.request))
            }
            hinted = {f.request.service for f in before if _mentions(report, f.request)}
            named = list(meant if len(meant) == 1 else meant & hinted)
        for service in named:
            scores = {
                failure: (
                    failure.request.turn,
                    _mentions(report, failure.request),
                    report.is_by(failure.request),
                )
                for failure in before
                if failure.request.service == service
            }
            best = max(scores.values(), default=None)
            yield from (failure for failure, score in scores.items() if score == best)


def _mentions(report: Report, request: events.Request) -> bool:
    """Whether it says which of a service's routes it is about."""
    words = [word.removesuffix("s") for word in re.findall(r"[A-Za-z]{4,}", request.path)]
    text = str(report.entry).lower()
    return any(word.lower() in text for word in words)


def _log(view: HistoryView, turn: int, path: str) -> list[Any]:
    return entries(dig(view.returned[turn].state, path)) if turn in view.returned else []


def _reports(view: HistoryView, usual: HistoryView, path: str) -> Iterator[Report]:
    """Only what the caller got to see: a kill can take an entry with it."""
    earlier: list[Any] = []
    since = 0
    for turn, end in sorted(view.returned.items()):
        log, as_ever = _log(view, turn, path), _log(usual, turn, path)
        writes = [each for each in view.history.of(events.Logged) if since < each.turn <= turn]
        for index, entry in enumerate(log):
            if entry in log[:index] or log.count(entry) <= as_ever.count(entry):
                continue
            fresh = _innermost([each for each in writes if entry in each.entries])
            if log.count(entry) > earlier.count(entry) + len(fresh):
                # With a reducer, even what a task had in its input is added again.
                carried = [each for each in writes if entry in each.carried]
                yield from (Report(entry, each) for each in carried)
                if not carried and not fresh:
                    yield Report(entry, end)
            yield from (Report(entry, each) for each in fresh)
        earlier, since = log, turn


def _innermost(writes: list[events.Logged]) -> list[events.Logged]:
    """A subgraph hands up what its nodes wrote."""
    return [w for w in writes if not any(o.task.startswith(f"{w.task}/") for o in writes)]
