"""Tries one fault at many call sites in a single run, once a first site has retried it cleanly.

Each site may have a client with other settings, so none can stand for another unseen. But if one
run shows every site sending its request once more, with nothing else changed, each would alone.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

from graphchaos.history import events
from graphchaos.history.log import History
from graphchaos.plugin.faults import Fault, RequestFault
from graphchaos.runs.engine import Judged
from graphchaos.search import pruning
from graphchaos.search.call_sites import call_site
from graphchaos.search.pruning import Planned

Group = list[Planned]
_FEWEST_FOLLOWERS = 3  # With fewer, a batch that fails costs about what one that passes saves.


def followers(groups: Iterable[Group]) -> dict[str, list[Group]]:
    """By the id of a trial, the groups that have the same fault at other call sites."""
    alike: dict[Hashable, list[Group]] = {}
    for group in groups:
        if group[0].batch:
            alike.setdefault((group[0].batch, group[0].candidate.mode), []).append(group)
    return {first[0].id: rest for first, *rest in alike.values() if len(rest) >= _FEWEST_FOLLOWERS}


def faults_for(groups: Sequence[Group]) -> list[Fault]:
    """Each retry is one more request, which moves the later ones back."""
    own = (group[0].candidate.faults[0] for group in groups)
    ordered = sorted((f for f in own if isinstance(f, RequestFault)), key=lambda f: f.nth)
    return [f.model_copy(update={"nth": f.nth + retries}) for retries, f in enumerate(ordered)]


def were_all_retried(trials: Sequence[Planned], judged: Judged, baseline: History) -> bool:
    """Whether a run with their faults shows one more request for each, and nothing else."""
    history = judged.history
    if history is None or not pruning.stands_for_its_group(trials, judged):
        return False
    sites = {request.id: call_site(request) for request in history.of(events.Request)}
    struck = Counter(sites.get(fired.request or 0) for fired in history.of(events.FaultFired))
    meant = Counter(each.candidate.call.site for each in trials if each.candidate.call)
    usual = Counter(map(call_site, baseline.of(events.Request)))
    return struck == meant and Counter(sites.values()) == usual + struck
