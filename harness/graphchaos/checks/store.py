"""What the agent keeps in LangGraph's long-term store."""

from __future__ import annotations

import math
from collections.abc import Iterator

from graphchaos.evidence import (
    Evidence,
    Failure,
    ItemDifference,
    StateChange,
    differences,
    has_the_usual_replies,
    overwrite_of,
)
from graphchaos.formats.results import Finding
from graphchaos.history import events, words
from graphchaos.history.events import StoreCall
from graphchaos.plugin.checks import NoEvidence, check
from graphchaos.plugin.schedules import ORDER_ADVICE
from graphchaos.plugin.services import STORE

_ONE_WRITER = (
    "The store has no transactions. Give each branch a key of its own, or return the changes as "
    "state and write them in one node after the branches have joined."
)
_STEADY_KEY = "Make the item's key from the work's own id, so that a second put replaces the first."


@check(
    default=True,
    compares=True,
    unprompted=True,
    harm="{who} can leave the store wrong",
    tells_apart="states",
)
def same_store(evidence: Evidence, _: bool) -> Iterator[Finding]:
    """The long-term store ends as it does with no faults.

    Unless it is stated or the search is whole, it judges only a trial with an `order` fault or
    one that names the store.

    No evidence: nothing was written to it, or the last turn did not return.
    """
    _require_evidence(evidence)
    found = [e for e in differences(evidence, evidence.baseline) if not _twin(evidence, e)]
    for difference in _races(evidence, found) if evidence.is_reordered else found:
        if finding := _judge(evidence, difference):
            yield finding


def doubled_items(evidence: Evidence) -> Iterator[Finding]:
    """For `no_duplicate_effects`: a value that ends in the store once more, under another key."""
    is_whole = evidence.completed and not any(c.is_last for c in evidence.history.of(StoreCall))
    for difference in differences(evidence, evidence.baseline) if is_whole else ():
        if (twin := _twin(evidence, difference)) and (call := difference.now):
            namespace, value = call.arguments["namespace"], words.brief(call.value)
            yield evidence.finding(
                f"the store holds {value} twice in {namespace}, each time under a new key",
                expected="it is stored once",
                title="An item is put in the long-term store twice",
                why=f"{call.node or 'the work'} runs again, and makes a new key each time",
                fix=_STEADY_KEY,
                proof=[twin, *evidence.history.of(events.FaultFired)[:1], call],
                service=STORE,
                node=call.node,
                source=call.source,
            )
            return


def _twin(evidence: Evidence, difference: ItemDifference) -> StoreCall | None:
    """An earlier put of a surplus item's value, by the same line in the same turn."""
    again = difference.now
    if difference.runs or again is None or evidence.is_edited or evidence.abandoned:
        return None
    same = (again.turn, again.source, again.value, None)
    puts = (call for call in evidence.history.of(StoreCall) if call.item != again.item)
    return next((c for c in puts if (c.turn, c.source, c.value, c.volatile) == same), None)


def _require_evidence(evidence: Evidence) -> None:
    calls = [c for view in (evidence, *evidence.baseline.runs) for c in view.history.of(StoreCall)]
    if not any(call.writes for call in calls):
        raise NoEvidence("nothing was written to the store")
    if any(call.is_last for call in calls):
        raise NoEvidence("the store had too many calls for all to be recorded")
    evidence.require_completion()
    if evidence.was_asked("same_store"):
        return
    is_aimed_at = evidence.is_reordered or any(call.is_request for call in calls)
    if not is_aimed_at and not (
        evidence.scenario.expect.thorough and has_the_usual_replies(evidence)
    ):
        raise NoEvidence("no fault was aimed at the store, or at the order of its calls")
    others = (f for f in evidence.failures if f not in _failures(evidence))
    is_other_work = evidence.is_edited or evidence.abandoned or evidence.reworded_at < math.inf
    if is_other_work or any(f.event and f.stayed_failed for f in others):
        raise NoEvidence("the agent may have had something else to store")
    if len(evidence.returned) < len(evidence.baseline.first.returned):
        raise NoEvidence("a turn did not return, which its caller knows")


def _failures(evidence: Evidence) -> list[Failure]:
    if STORE in evidence.scenario.services:
        return []
    return [failure for failure in evidence.failures if failure.request.service == STORE]


def _races(evidence: Evidence, found: list[ItemDifference]) -> list[ItemDifference]:
    changes = {
        index: StateChange(
            [
                run.reveal(c.arguments)
                for run, c in zip(evidence.baseline.runs, each.runs, strict=False)
            ],
            evidence.reveal(each.now.arguments),
            each.now.branch,
        )
        for index, each in enumerate(found)
        if each.runs and each.now
    }
    races = evidence.reordering.races(changes.values())
    return [
        each
        for index, each in enumerate(found)
        if index not in changes or (changes[index] in races and not _is_last_word(evidence, each))
    ]


def _is_last_word(evidence: Evidence, difference: ItemDifference) -> bool:
    """Several branches may write it, each in full knowledge of the one before."""
    assert difference.now
    items, views = (
        {difference.runs[0].item, difference.now.item},
        (evidence, evidence.baseline.first),
    )
    calls = (call for view in views for call in view.history.of(StoreCall))
    writers = {call.branch for call in calls if call.writes and call.item in items}
    is_raced = any(overwrite_of(view, item) for view in views for item in items)
    return len(writers) > 1 and not is_raced and len(evidence.faults) == 1


def _judge(evidence: Evidence, difference: ItemDifference) -> Finding | None:
    usual, now = next(iter(difference.runs), None), difference.now
    call = now or usual
    assert call is not None
    cause, fix, proof = _cause(evidence, call, difference)
    if not fix:
        return None
    if now is None:
        message = f"the store ended without {call.item}"
    elif usual is None:
        message = f"the store ended with one item too many, {call.item} = {words.brief(call.value)}"
    else:
        message = f"the store ended with {call.item} = {words.brief(call.value)}"
    # A race belongs to no one node, and is one bug whichever of them lost it.
    node = None if fix is _ONE_WRITER else call.node
    return evidence.finding(
        message + (cause and f"; {cause}"),
        expected=f"{usual.item} = {words.brief(usual.value)}, as with no faults"
        if usual
        else "no more items than with no faults",
        fix=fix,
        proof=[*proof, now, *evidence.history.of(events.FaultFired)[:1]],
        service=STORE,
        node=node,
        source=call.source,
    )


def _cause(
    evidence: Evidence, call: StoreCall, difference: ItemDifference
) -> tuple[str, str, list[events.Event | None]]:
    """The cause, the fix and the proof. With no fix, the difference is excused."""
    if race := overwrite_of(evidence, call.item):
        return (
            f"{race.write.branch} read it, {race.lost.branch} wrote it, and {race.write.branch} "
            "wrote over that",
            _ONE_WRITER,
            [race.read, race.lost, race.write],
        )
    if evidence.is_reordered and (race := overwrite_of(evidence.baseline.first, call.item)):
        cause = f"with no faults, {race.write.branch} writes over {race.lost.branch}'s update"
        return cause, _ONE_WRITER, []
    if call.volatile and len(evidence.history.of(events.ProcessReady)) > 1:
        fix = f"{call.volatile} keeps its items in memory. Use a store on SQLite or Postgres."
        return f"{call.volatile} lost its items with the process", fix, []
    failures = _failures(evidence)
    if blind := _write_after_a_failed_read(evidence, failures):
        fix = "A read that failed is not an empty item. Retry it, or let the node fail."
        return f"{blind[1].node} wrote it after its read had failed", fix, list(blind)
    unmended = [failure for failure in failures if failure.stayed_failed]
    if unmended and difference.runs:
        if any(failure in evidence.error_log.reported for failure in unmended):
            return "", "", []
        fix = "Retry the call, or let the node fail, or add the failure to the error log."
        cause = "a call of the store failed, and no error was reported"
        return cause, fix, [unmended[-1].request, unmended[-1].event]
    if evidence.is_only_reordered:
        return "it depends on the order of parallel tasks", ORDER_ADVICE, []
    if not difference.runs:
        return "", _STEADY_KEY, []
    return (
        "",
        f"Make the update safe to repeat: store what was done, not a running total. {_STEADY_KEY}",
        [],
    )


def _write_after_a_failed_read(
    evidence: Evidence, failures: list[Failure]
) -> tuple[events.Request, StoreCall] | None:
    for failure in (each for each in failures if each.request.path == "get"):
        read = failure.request
        for call in evidence.history.of(StoreCall):
            is_next = call.t > failure.t and (call.turn, call.branch) == (read.turn, read.branch)
            if is_next and words.brief(call.arguments["key"], 10_000) in read.body:
                if call.writes:
                    return read, call
                break
    return None
