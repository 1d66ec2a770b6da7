"""Whether an effect is missing, or reworded, because of a failure that the agent reported."""

from __future__ import annotations

import json
from collections.abc import Collection
from dataclasses import dataclass

from graphchaos.common.hints import sounds_like_a_status
from graphchaos.formats.paths import leaves
from graphchaos.history import events
from graphchaos.judging.applied import Applied, route
from graphchaos.judging.baseline import Baseline
from graphchaos.judging.error_log import ErrorLog
from graphchaos.judging.failures import Failure, same_call
from graphchaos.judging.history_view import HistoryView, names
from graphchaos.judging.ledger import Shortfall
from graphchaos.judging.own_words import has_new_words, tool_results
from graphchaos.judging.variation import TextTemplate, sample

_SHORTEST_REMARK = 16  # In characters. A shorter text is more likely a value than a sentence.


@dataclass(frozen=True)
class Control:
    """The same trial with only the faults whose failures were reported."""

    unmet: frozenset[int]  # The baseline's requests whose effects it lacked or reworded.


class Excuses:
    def __init__(
        self,
        view: HistoryView,
        baseline: Baseline,
        shortfalls: list[Shortfall],
        failures: list[Failure],
        log: ErrorLog,
        control: Control | None,
        unscripted: Collection[int | None] = (),
        in_outage: Collection[int | None] = (),
        improvisers: Collection[str] = (),
    ) -> None:
        """A search struck these requests, unknown to the script's author.

        `unscripted` are to a model, and `in_outage` failed for as long as the agent tried.
        """
        self._unscripted, self._in_outage, self._improvisers = unscripted, in_outage, improvisers
        self._view, self._baseline, self._shortfalls = view, baseline, shortfalls
        self._failures, self._log, self._control = failures, log, control
        self._effect_routes = {_route(each.usual.request) for each in baseline.effects}
        self._usual_errors = max(
            (r.errors_told for r in baseline.first.requests.values()), default=0
        )
        self.presumed: set[Failure] = set()  # Taken for the cause of what another request lost.
        self.excused = [each for each in shortfalls if self._is_excused(each)]

    def failure_of(self, shortfall: Shortfall) -> Failure | None:
        """The last attempt at the missing effect itself, in its turn."""
        usual, steady = shortfall.missing.usual.request, self._baseline.steady_requests
        own = [
            failure
            for failure in self._failures
            if (request := failure.request).turn == usual.turn
            if request.fingerprint == usual.fingerprint
            or (request.fingerprint not in steady and _is_aimed_alike(request, usual))
        ]
        return own[-1] if own else None

    def status_that_tells_of(self, shortfall: Shortfall) -> Applied | None:
        """An effect that seems to say that the work failed, in place of one that said otherwise.

        Only the user can say that it is a status.
        """
        turn = shortfall.missing.usual.request.turn
        failed = [f.t for f in self._failures if f.event and f.stayed_failed]
        failed += [signal.t for signal in self._view.history.of(events.Signal)]
        for other in self._shortfalls if failed else ():
            said = other.instead
            if not said or not (
                other is shortfall or (not shortfall.instead and said.request.turn == turn)
            ):
                continue
            changed = other.missing.template.differences(said.identity)
            values = {path: said.identity.leaves.get(path) for path in changed}
            is_a_status = any(sounds_like_a_status(*each) for each in values.items())
            if said.request.t > min(failed) and is_a_status:
                return said
        return None

    def _is_excused(self, shortfall: Shortfall) -> bool:
        usual, instead = shortfall.missing.usual.request, shortfall.instead
        status = self.status_that_tells_of(shortfall)
        if status and self._view.answer_for(status.effect) == "repeatable":
            return True
        if any(self._was_told_to_a_model(each, usual) for each in self._failures):
            return True
        told = next((f for f in self._failures if self._was_told_in_the_reply(f, usual)), None)
        if told and (instead is None or self._only_records_the_reply(shortfall, told)):
            return True
        if instead is None and any(self._went_to_a_script(each, usual) for each in self._failures):
            return True
        if instead is None and (own := self.failure_of(shortfall)):
            return own in self._log.reported
        if instead is None and self._is_owned_up_to(usual):
            return True
        if instead:
            causes = [f for f in self._failures if f.t < instead.request.t]
        else:
            causes = [f for f in self._failures if f.stayed_failed and self._precedes(f, usual)]
        reported = [failure for failure in causes if failure in self._log.reported]
        self.presumed.update(reported)
        if not reported:
            return False
        if self._control:
            return usual.id in self._control.unmet
        # A silent failure is the likelier cause if it came later, unless an effect had failed.
        unmended = [failure for failure in causes if failure.stayed_failed]
        return (
            not unmended
            or unmended[-1] in reported
            or any(_route(failure.request) in self._effect_routes for failure in reported)
        )

    def _was_told_to_a_model(self, failure: Failure, usual: events.Request) -> bool:
        """A real model that is told of a tool's error may try again, or say so. Ours goes on."""
        failed = failure.request
        if failure.event is None or not failure.stayed_failed or not self._precedes(failure, usual):
            return False
        end = self._view.returned.get(failed.turn)
        results = tool_results(self._view.reveal(end.state)) if end else ()
        says_so = has_new_words(results, self._view, self._baseline.first)
        return any(
            (
                request.errors_told > self._usual_errors
                or (says_so and request.service in self._improvisers)
            )
            for request in self._view.requests.values()
            if (request.process, request.turn) == (failed.process, failed.turn)
            and request.t >= failure.t
            and (request.service in self._improvisers or failed.id in self._in_outage)
        )

    def _was_told_in_the_reply(self, failure: Failure, usual: events.Request) -> bool:
        """An entry met the failure before it replied, and its reply was not the usual one."""
        view, turn = self._view, failure.request.turn
        starts = [s for s in view.history.of(events.TurnStarted) if s.turn == turn and s.call]
        if not starts or not failure.stayed_failed or not self._precedes(failure, usual):
            return False
        end = view.returned.get(turn)
        if end is None or not starts[-1].t < failure.t < end.t:
            return False
        *usually, now = (
            sample(run.reveal(run.returned[turn].state), run.span_until(run.returned[turn]))
            for run in (*self._baseline.runs, view)
            if turn in run.returned
        )
        return bool(usually) and any(True for _ in TextTemplate(usually).differences(now))

    def _only_records_the_reply(self, shortfall: Shortfall, failure: Failure) -> bool:
        """As when a chat's history keeps the apology that the caller got."""
        kept, view = shortfall.instead, self._view
        if not (kept and kept.effect.stored and kept.request.t > failure.t):
            return False
        said = list(leaves(view.reveal(view.returned[failure.request.turn].state)).values())
        texts = [each for each in said if isinstance(each, str) and len(each) >= _SHORTEST_REMARK]
        texts += [json.dumps(text)[1:-1] for text in texts]
        paths = shortfall.missing.template.differences(kept.identity)
        changed = [kept.identity.leaves[path] for path in paths if path in kept.identity.leaves]
        quoting = [e for e in changed if isinstance(e, str) and any(text in e for text in texts)]
        return bool(quoting) and all(each in quoting or each in said for each in changed)

    def _went_to_a_script(self, failure: Failure, usual: events.Request) -> bool:
        """A real model that is told of its broken reply tries again. A script goes on."""
        failed, reply = failure.request, failure.event
        if failed.id not in self._unscripted or not self._precedes(failure, usual):
            return False
        if not isinstance(reply, events.Response) or reply.status != 200:
            return False
        later = (r for r in self._view.requests.values() if r.t > reply.t and same_call(failed, r))
        told = next(later, failed)
        return told.turn == failed.turn == usual.turn and told.fingerprint != failed.fingerprint

    def _precedes(self, failure: Failure, usual: events.Request) -> bool:
        """Whether, with no faults, the failed request comes before that one."""
        failed = failure.request
        if failed.turn != usual.turn:
            return failed.turn < usual.turn
        sent = (r for r in self._baseline.first.requests.values() if r.turn == failed.turn)
        return next((r.t <= usual.t for r in sent if same_call(failed, r)), True)

    def _is_owned_up_to(self, usual: events.Request) -> bool:
        """With no request to fail, as after a kill, the log may name what was left out."""
        faults = [f for f in self._view.history.of(events.FaultFired) if f.turn <= usual.turn]
        told = self._log.reported.values()
        return any(
            names(report.entry, skipped.service)
            for report in self._log.reports
            if faults and report.written.t > faults[-1].t and report not in told
            for skipped in (each.missing.usual.request for each in self._shortfalls)
            if skipped.t <= usual.t and skipped.turn <= report.written.turn
        )


def _route(request: events.Request) -> tuple[str, str]:
    return request.service, route(request)


def _is_aimed_alike(failed: events.Request, usual: events.Request) -> bool:
    return _route(failed) == _route(usual) if failed.path else same_call(failed, usual)
