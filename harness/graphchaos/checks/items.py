"""A list in state gains no repeat."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

from graphchaos.evidence import Evidence
from graphchaos.formats.paths import dig
from graphchaos.formats.results import Finding
from graphchaos.formats.values import Many
from graphchaos.history import events, words
from graphchaos.plugin.checks import NoEvidence, check


def _repeats(items: Any) -> Counter[str]:
    counts = (
        Counter(json.dumps(i, sort_keys=True) for i in items) if isinstance(items, list) else {}
    )
    return Counter({item: count for item, count in counts.items() if count > 1})


@check(
    setting=Many[str],
    when_true=[],
    unprompted=True,
    tells_apart="states",
    invariant=True,
    on_baseline=True,
    harm="{who} can repeat the items of a list",
)
def no_duplicate_items(evidence: Evidence, paths: list[str]) -> Iterator[Finding]:
    """No list at the top of the final state, or at the paths given, holds an item twice.

    No evidence: there is no such list.
    """
    end = evidence.require_completion()
    state, echoes = end.state, {e.channel: e for e in reversed(evidence.history.of(events.Echoed))}
    ran_twice = evidence.explored and any(each.sent_again for each in evidence.abandoned)
    if ran_twice or not evidence.was_asked("no_duplicate_items"):
        paths = list(echoes)  # Other repeats may be meant, as in a list of the nodes visited.
    elif not paths:
        paths = list(state) if isinstance(state, dict) else ["."]
    lists = [path for path in paths if isinstance(dig(state, path), list)]
    if not lists:
        raise NoEvidence("the final state has no such list")
    for path in lists:
        for item, count in _repeats(dig(state, path)).most_common(1):
            echo = echoes.get(path)
            starts = (
                s for s in evidence.history.of(events.NodeStarted) if echo and s.node == echo.node
            )
            cause = f"; {echo.node} handed back the items that it was given" if echo else ""
            yield evidence.finding(
                f"{path} holds {words.brief(json.loads(item), 80)} {words.times(count)}{cause}",
                expected=f"each item is in {path} once",
                fix="Return only the new items. A subgraph returns every key that it shares with "
                "its parent, so give it a key of its own, or an output schema."
                if echo
                else "Give each item an id, and the list a reducer that merges by it.",
                proof=[echo, end],
                node=echo.node if echo else None,
                source=next((start.source for start in starts), None),
            )
