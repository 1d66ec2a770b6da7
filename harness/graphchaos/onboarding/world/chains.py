"""Finds the chains of an app's requests that run a graph, and varies each."""

from __future__ import annotations

from dataclasses import replace

from graphchaos.history import events
from graphchaos.history.log import History
from graphchaos.onboarding.world.coverage import Coverage
from graphchaos.onboarding.world.learner import Learner
from graphchaos.onboarding.world.observation import NO_GRAPH, Choice, Observation
from graphchaos.onboarding.world.varying import Varier

_MOST_BLOCKERS = 5


async def explore_requests(learner: Learner, every: Observation) -> Observation:
    """`every` sent all of the app's requests. Returns the run to report if none ends."""
    requests = learner.draft.requests
    if not requests.operations and every.history.of(events.Doubt):
        return every  # It was refused something as it started.
    stuck: list[Observation] = []
    for _ in range(_MOST_BLOCKERS):
        if blocker := requests.leave_out_a_blocker(every):
            stuck += [every] if blocker.is_likely and every.timed_out else []
            every = await learner.settle(Choice())
    learner.coverage = Coverage(learner.draft, learner.root)
    firsts: list[Observation] = []
    for chain in requests.first_chains():
        if learner.is_over and firsts:
            break
        firsts.append(first := await learner.settle(Choice(operations=chain)))
        # Its body is its own, so the use of that would always seem new.
        if learner.coverage.is_news(first, by_use=False):
            await _explore_chain(learner, first)
    if stuck and all(not each.history.of(events.GraphRun) for each in firsts):
        return stuck[0]
    if firsts:
        return max(firsts, key=_how_telling)
    # A route that refuses us may be the very one that runs the graph.
    denied = [each for each in requests.operations if each.needs_a_login and each.reply is None]
    every = replace(every, choice=Choice(operations=tuple(denied[:1])), history=History([]))
    return await learner.settle(every.choice) if denied else every


async def _explore_chain(learner: Learner, first: Observation) -> None:
    """Also each request that may follow it, such as an approval."""
    varier, chain = Varier(learner), first.choice.operations or ()
    await varier.explore(first)
    ended = [each for each in learner.coverage.like(first) if not each.obstacle]
    waiting = {each.waits_after: each for each in reversed(ended) if each.is_waiting}
    for base in [*reversed(waiting.values())] or ended[:1]:
        longer = learner.draft.requests.followers(chain, is_waiting=base.is_waiting)
        for choice in learner.runs.ahead([replace(base.choice, operations=e) for e in longer]):
            seen = await learner.settle(choice)
            learner.coverage.is_news(seen)
            await varier.try_values(seen)


def _how_telling(seen: Observation) -> tuple[bool, int, int]:
    """An error says most, and most of all one that a whole login, or much code, led to."""
    return seen.obstacle != NO_GRAPH, len(seen.operations), len(seen.lines)
