"""One effect needs another before it: no shipping without payment."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated

from pydantic import AfterValidator

from graphchaos.checks.selectors import Selector
from graphchaos.evidence import Applied, Evidence
from graphchaos.formats.results import Finding
from graphchaos.formats.values import Invalid, Many
from graphchaos.history import words
from graphchaos.plugin.checks import NoEvidence, check, for_each
from graphchaos.plugin.services import ScenarioView, undeclared

_Effects = Annotated[str, AfterValidator(lambda text: Selector.parse(text) and text.strip())]


def _problems(rules: dict[str, list[str]], scenario: ScenarioView) -> Iterator[Invalid]:
    for effect, needs in rules.items():
        services = filter(None, (Selector.parse(each).service for each in (effect, *needs)))
        yield from (Invalid(str(problem), effect) for problem in undeclared(services, scenario))


@check(
    setting=dict[_Effects, Many[_Effects]], problems=_problems, invariant=True, tells_apart="states"
)
def requires(evidence: Evidence, rules: dict[str, list[str]]) -> Iterator[Finding]:
    """An effect of one service or route follows one of another, as in `{shipping: payments}`.

    No evidence: the first had no effect, with or without faults.
    """
    pairs = [(effect, need) for effect, needs in rules.items() for need in needs]
    return for_each(pairs, lambda pair: _one(evidence, *pair))


def _one(evidence: Evidence, effect: str, need: str) -> Iterator[Finding]:
    repeats = {duplicate.again for duplicate in evidence.ledger.duplicates}
    usual = _counted([each.usual for each in evidence.baseline.effects], effect, need)
    found = _counted(
        [each for each in evidence.ledger.applied if each not in repeats], effect, need
    )
    if not usual and not found:
        raise NoEvidence(f"there was no effect of {effect}, with or without faults")
    for index, (applied, earlier) in enumerate(found):
        # Where the baseline pays for each parcel, one payment does not cover the next.
        as_usual = usual[min(index, len(usual) - 1)][1] if usual else 1
        if earlier < max(min(index + 1, as_usual), 1):
            failed = [f.event for f in evidence.failures if f.t < applied.effect.t]
            yield evidence.finding(
                f"{applied.effect.service} applied {words.effect(applied.effect)} with no effect "
                f"of {need} {'of its own ' if earlier else ''}before it",
                expected=f"{effect} only after {need}",
                fix=f"Route past this step unless {need} has succeeded.",
                proof=[*failed[-1:], applied.effect],
                about=applied.request,
            )


def _counted(applied: list[Applied], effect: str, need: str) -> list[tuple[Applied, int]]:
    """Each effect that has the need, with how many of what it needs had been applied by then."""
    needs, needed, found, count = Selector.parse(effect), Selector.parse(need), [], 0
    for each in sorted(applied, key=lambda each: each.effect.t):
        # A refund is no payment, and needs none.
        if needed.selects(each.request) and (needed.path or not each.effect.undoes):
            count += 1
        elif needs.selects(each.request) and (needs.path or not each.effect.undoes):
            found.append((each, count))
    return found
