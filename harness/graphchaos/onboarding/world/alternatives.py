"""The values that could be changed in a run, to take the agent down another path."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from graphchaos.onboarding.world import code
from graphchaos.onboarding.world.draft import MISSING_FILE, SAYS, Draft, answer_root
from graphchaos.onboarding.world.guesses import MESSAGE, Guess, Place, chat
from graphchaos.onboarding.world.observation import Observation


def alternatives(draft: Draft, seen: Observation, project: Path) -> Iterator[tuple[Place, Any]]:
    roots = {place[0] for place, _, _ in seen.notes["used"]} | {"input", "context"}
    roots |= {answer_root(node) for node, _ in seen.notes["question"]}
    sent = [each for each in seen.operations if not each.takes_a_password]
    roots |= {root for each in sent for root in (each.number, each.parameters_root)}
    roots -= {each.number for each in seen.operations if each.takes_a_password}
    yield from draft.alternatives(roots)
    for name, guess in list(draft.unused_fields.items()):
        yield from _every_value(guess, ("unused", name), draft.seed)
    for each in (each for each in sent if each.runs):
        for name, guess in each.body.optional.items():
            yield from _every_value(guess, (each.number, name), draft.seed)
    if seen.obstacle:  # A library may have its own copy of a file that we cannot make up.
        for number, route in enumerate(draft.routes, 1):
            if route.is_a_download and route.service in seen.called:
                yield (MISSING_FILE, number), True
    keywords = code.keywords(project, seen.lines)
    if keywords and any(map(draft.is_model, seen.called)):
        yield SAYS, keywords
    for place, say in _what_the_user_says(draft, seen)[:1]:
        yield from ((place, say(f"{word} {MESSAGE}")) for word in keywords)
        if draft.entry and place[-1] != "messages":  # It began with made-up words.
            yield place, say(MESSAGE)


def _every_value(guess: Guess, place: Place, seed: int) -> Iterator[tuple[Place, Any]]:
    """For a field that a run has only if it is picked."""
    yield place, guess.value(place, {}, seed)
    yield from ((place, value) for at, value in guess.alternatives(place, seed) if at == place)


def is_a_last_resort(draft: Draft, place: Place, value: Any) -> bool:
    """Such a value is tried only while something is unreached."""
    root = draft.data.get(place[0])
    is_optional = place[0] == "unused" or bool(root and place[-1] in root.optional)
    return is_optional or place == SAYS or MESSAGE in repr(value)


def _what_the_user_says(
    draft: Draft, seen: Observation
) -> list[tuple[Place, Callable[[str], Any]]]:
    """The places of the input that hold free text, each with what puts a text there."""
    roots: list[str | int] = [each.number for each in seen.operations if each.runs] or ["input"]
    found: list[tuple[Place, Callable[[str], Any]]] = []
    for root in roots:
        given = draft.value(root, seen.choice)
        for name, value in given.items() if isinstance(given, dict) else ():
            if name == "messages":
                found.append(((root, name), chat))
            elif draft.entry and isinstance(value, str) and value.count(" ") > 1:
                found.append(((root, name), "{}\n".format if name == "stdin" else str))
    return found


def is_a_reply(draft: Draft, place: Place) -> bool:
    return place[0] in range(1, len(draft.routes) + 1)


def is_only_a_librarys(draft: Draft, seen: Observation, place: Place) -> bool:
    """A part of a reply that a client looks at, and the agent's own code does not."""
    is_agents = {own for where, own in seen.notes["user"] if where == place}
    return is_a_reply(draft, place) and is_agents == {False} and bool(seen.lines)
