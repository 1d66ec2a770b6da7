"""Chooses the few runs that together reach all that any run did."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Hashable, Sequence

from graphchaos.onboarding.world.draft import Draft
from graphchaos.onboarding.world.observation import SEVERAL_CALLS, Choice, Observation


async def fewest(
    tried: Sequence[Observation], draft: Draft, run: Callable[[Choice], Awaitable[Observation]]
) -> list[Observation]:
    """Those that add most, in turn. One that ran before the draft last changed runs again.

    If it then fails, a later guess was wrong, and it is kept as it first ran.
    """
    left = [each for each in tried if not each.obstacle]
    kept: list[Observation] = []
    covered: set[Hashable] = set()
    renewed: set[int] = set()
    while left:
        best = max(left, key=lambda each: _gain(each.features - covered))
        # Calls that only read side by side break a tie, but are not worth a second search.
        if best.features <= covered | {SEVERAL_CALLS}:
            break
        left = [each for each in left if each is not best]
        if best.written != repr(draft.keys(best.choice)) and id(best) not in renewed:
            # What it seemed to add may have been only an earlier name of a service.
            again = await run(best.choice)
            best.is_outdated = bool(again.obstacle)
            left.insert(0, best if best.is_outdated else again)
            renewed.add(id(left[0]))
        else:
            kept.append(best)
            covered |= best.features
    return sorted(kept, key=lambda each: (len(each.choice.picks), each.choice.variant))


def _gain(new: set[Hashable]) -> tuple[int, int]:
    return len(new - {SEVERAL_CALLS}), len(new)
