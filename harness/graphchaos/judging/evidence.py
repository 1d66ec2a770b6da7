"""What a check is given: a history, its baseline and the scenario."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from graphchaos.formats.paths import MISSING, dig
from graphchaos.formats.results import Citation, Finding
from graphchaos.history import events, words
from graphchaos.history.log import History
from graphchaos.judging.alternative import Alternative
from graphchaos.judging.baseline import Baseline
from graphchaos.judging.error_log import ErrorLog
from graphchaos.judging.excuses import Control, Excuses
from graphchaos.judging.failures import Failure, failures_in
from graphchaos.judging.history_view import HistoryView
from graphchaos.judging.ledger import Ledger, Shortfall, ledger_of
from graphchaos.judging.renumbering import (
    Trades,
    differs_only_in_numbering,
    is_renumbered,
    serial_trades,
)
from graphchaos.judging.reordering import Reordering
from graphchaos.judging.retry_finder import Retry, retries_in
from graphchaos.plugin.checks import NoEvidence
from graphchaos.plugin.faults import Fault
from graphchaos.plugin.services import Service
from graphchaos.scenario import Scenario
from graphchaos.scenario.secrets import secrets_of

_MOST_EVIDENCE = 8


class Evidence(HistoryView):
    def __init__(
        self,
        view: HistoryView,
        baseline: Baseline,
        scenario: Scenario,
        mode: str,
        faults: Sequence[Fault],
        control: Control | None = None,
        *,
        alternative: Alternative | None = None,
        explored: bool = False,
    ) -> None:
        super().__init__(view.history, view.hidden, scenario.assume)
        self.control = control
        self.alternative = alternative
        self.explored = explored  # Nobody wrote `expect` with these faults in mind.
        self.baseline = baseline
        self.scenario = scenario
        self.mode = mode
        self.faults = faults
        self.lacks_a_trace = False  # A finding would name an `except`, had the run been traced.

    def knowing(self, **more: Any) -> Evidence:
        """The same trial, with another `view`, `baseline`, `control` or `alternative`."""
        names = ("baseline", "scenario", "mode", "faults", "control", "alternative", "explored")
        known: dict[str, Any] = {"view": self} | {name: getattr(self, name) for name in names}
        return Evidence(**known | more)

    @property
    def own_doing_until(self) -> float:
        """When a search resumed a run that had raised. A budget was not written for two runs."""
        again = (call.t for call in self.second_calls if call.how in ("resume", "scratch", "again"))
        return next(again, math.inf) if self.explored else math.inf

    def was_asked(self, check: str) -> bool:
        return check in self.scenario.expect.stated

    @cached_property
    def own_checks(self) -> set[str]:
        """Those of the faults that gave the agent other work than the baseline's."""
        fired = self.history.of(events.FaultFired)
        return {name for each in fired for name in self.faults[each.fault].judged_by}

    def catcher_of(self, failure: events.Event | None) -> events.Caught | None:
        """The `except` at which the exception that a failure caused went no further."""
        every = self.history.of(events.Caught)
        self.lacks_a_trace |= failure is not None and not every
        later = [c for c in every if failure and c.process == failure.process and c.t >= failure.t]
        return [each for each in later if each.chain == later[0].chain][-1] if later else None

    @property
    def is_edited(self) -> bool:
        return any(fault.edits_the_work for fault in self.faults)

    @cached_property
    def reworded_at(self) -> float:
        """From when the agent was asked for other values than the baseline's, if it ever was."""
        fired = self.history.of(events.FaultFired)
        return min((f.t for f in fired if self.faults[f.fault].rewords_the_work), default=math.inf)

    @property
    def is_reordered(self) -> bool:
        return any(fault.reorders for fault in self.faults)

    @property
    def is_only_reordered(self) -> bool:
        """So whatever differs from the baseline is the order's doing."""
        return self.is_reordered and all(fault.reorders for fault in self.faults)

    @cached_property
    def services(self) -> dict[str, Service]:
        return self.scenario.services_under(self.faults)

    @cached_property
    def reordering(self) -> Reordering:
        return Reordering(self, self.baseline)

    @property
    def baseline_history(self) -> History:
        return self.baseline.first.history

    @cached_property
    def ledger(self) -> Ledger:
        return ledger_of(self, self.baseline, edited=self.is_edited, reworded_at=self.reworded_at)

    @cached_property
    def shortfalls(self) -> list[Shortfall]:
        """A turn that did not return has lost nothing: its caller knows."""
        if self.own_checks:
            return []
        short = (s for s in self.ledger.shortfalls if s.missing.usual.request.turn in self.returned)
        short = (s for s in short if not differs_only_in_numbering(self, s, self._serial_trades))
        found = list(filter(self._is_owed, short))
        return self.reordering.harmful(found, self.ledger) if self.is_reordered else found

    @cached_property
    def _serial_trades(self) -> Trades:
        return serial_trades(self.ledger)

    def is_renumbered(self, was: Any, now: Any) -> bool:
        """Whether two values differ only in numbers that a sequence gave the same rows."""
        return is_renumbered(was, now, self._serial_trades)

    @property
    def secrets(self) -> list[str]:
        """The scenario's own, which `expect` may quote. Never show them."""
        return list(secrets_of(self.scenario))

    def _is_owed(self, shortfall: Shortfall) -> bool:
        turn = shortfall.missing.usual.request.turn
        left = [each for each in self.abandoned if each.turn <= turn]
        # Our model reads its place from the thread, and so is now out of step. And where a
        # search gave the input twice, the agent may rightly have counted it twice.
        may_differ = self._asked_a_model or (self.explored and shortfall.instead)
        if may_differ and any(each.sent_again for each in left):
            return False
        builds_on_it = any(not each.sent_again for each in left)
        if self.alternative is None or (self.abandoned and not left):
            return True
        if not self.alternative.baseline.usable:
            return not builds_on_it
        return self.alternative.owes(shortfall, exactly=builds_on_it)

    @property
    def _asked_a_model(self) -> bool:
        services = self.services
        return any(services[request.service].is_model for request in self.requests.values())

    @cached_property
    def failures(self) -> list[Failure]:
        return failures_in(self, self.baseline)

    @cached_property
    def error_log(self) -> ErrorLog:
        path, services = self.scenario.observe.errors, self.services
        return ErrorLog(self, self.baseline.first, path, self.failures, services)

    @cached_property
    def excuses(self) -> Excuses:
        models = {name: each for name, each in self.scenario.services.items() if each.is_model}
        added = [
            (fired, fault)
            for fired in self.history.of(events.FaultFired)
            if fired.request and (fault := self.faults[fired.fault]) not in self.scenario.faults
        ]
        return Excuses(
            self,
            self.baseline,
            self.shortfalls,
            self.failures,
            self.error_log,
            self.control,
            {fired.request for fired, _ in added if fired.service in models},
            {fired.request for fired, fault in added if getattr(fault, "heals", False)},
            [name for name, m in models.items() if getattr(m, "improvise", False) is not False],
        )

    @property
    def reported_faults(self) -> list[Fault]:
        """The faults behind the reported failures that are taken to excuse other effects."""
        blamed = {failure.request.id for failure in self.excuses.presumed}
        fired = {f.fault for f in self.history.of(events.FaultFired) if f.request in blamed}
        return [fault for index, fault in enumerate(self.faults) if index in fired]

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
        """`about` gives the service, node and source. `where` is any other field of a `Finding`."""
        lines = sorted({self._lines[id(event)] for event in proof if event is not None})
        if len(lines) > _MOST_EVIDENCE:
            lines = [*lines[: _MOST_EVIDENCE - 2], *lines[-2:]]
        proven = (self.history.events[line] for line in lines)
        evidence = [
            Citation(event=line, t=round(event.t, 3), text=words.describe(event))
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
