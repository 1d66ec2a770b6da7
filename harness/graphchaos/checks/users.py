"""Two users in one process do not get each other's data."""

from __future__ import annotations

from collections.abc import Iterator

from graphchaos.evidence import Evidence
from graphchaos.formats.paths import leaves
from graphchaos.formats.results import Finding
from graphchaos.formats.second_user import is_marked
from graphchaos.history import events, words
from graphchaos.plugin.checks import NoEvidence, check


@check(default=True, harm="one user gets another's data", tells_apart="states")
def users_apart(evidence: Evidence, _: bool) -> Iterator[Finding]:
    """Nothing of a second user's is in the first user's requests, headers included, or result.

    It may have come from a table or a service that is meant to be shared. Then it counts only if
    a global of the agent's holds it too.

    No evidence: no second user ran.
    """
    history = evidence.history
    fired = next((f for f in history.of(events.FaultFired) if f.label.startswith("users")), None)
    if fired is None:
        raise NoEvidence("no second user ran")
    holder = next(iter(history.of(events.Shared)), None)
    for event, where in _leaks(evidence):
        if holder is None and any(each.t < event.t for each in history.of(events.Exposed)):
            return
        yield evidence.finding(
            f"{where} holds another user's data"
            + (f"; both share {holder.name}" if holder else ""),
            title="One user gets another's data",
            expected="each user's run holds only that user's data",
            fix=_fix(evidence, holder),
            proof=[fired, holder, event],
            about=event if isinstance(event, events.Request) else None,
            blame=holder.source if holder else None,
        )
        return


def _leaks(evidence: Evidence) -> Iterator[tuple[events.Event, str]]:
    for event in evidence.history:
        if isinstance(event, events.Request) and event.mixed_in:
            yield event, f"in {words.request(event)}, {event.mixed_in}"
        elif isinstance(event, events.TurnEnded):
            values = leaves(evidence.reveal(event.state)).values()
            if any(is_marked(str(value)) for value in values):
                yield event, f"the result of turn {event.turn}"


def _fix(evidence: Evidence, holder: events.Shared | None) -> str:
    if holder:
        return f"Keep nothing of a user's in {holder.name}: pass it in the state or the config."
    if evidence.history.of(events.StoreCall):
        return "Put the user's id in the store's namespace."
    return ""
