"""One short account of each bug of a run, the worst harm first."""

from __future__ import annotations

import shlex
from collections import defaultdict
from collections.abc import Hashable
from pathlib import Path

from graphchaos.formats.results import Brief, Excerpt, Finding, Run, Trial
from graphchaos.history import words
from graphchaos.history.redact import without_digests
from graphchaos.plugin.registry import registry
from graphchaos.plugin.services import KEY_ADVICE
from graphchaos.runs.causes import APP_WIDE, COMMON, bug_of, root_findings, size
from graphchaos_reports.words import short_path

Sighting = tuple[Trial, Finding]

# A check that is not named here finds a wrong answer.
_WORST = ("no_duplicate_effects", "refusal_holds", "no_lost_effects", "no_changed_effects")
_BY_HARM = (*_WORST, "users_apart", "same_checkpointer", None, "valid_conversation", "completes")
_MOST_WHENS, _MOST_CHARS = 2, 240


def sightings(run: Run) -> list[list[Sighting]]:
    """For each bug, in order, the trials that show it. The plainest comes first."""
    agents = {each.name: (each.keys or {}).get("root") for each in run.scenarios}
    guessed = {each.name for each in run.scenarios if each.worked_out_for}
    groups: dict[Hashable, list[Sighting]] = defaultdict(list)
    for trial in run.trials:
        for finding in root_findings(trial):
            # Written scenarios may test other agents, whose nodes have the same names.
            has_a_line = finding.blame or (finding.source and finding.code not in APP_WIDE)
            place = (finding.blame or finding.source) if has_a_line else trial.scenario
            scope = agents.get(trial.scenario) if trial.scenario in guessed else place
            groups[scope, bug_of(finding)].append((trial, finding))
    # A wrapper that many nodes share does the same harm from one line.
    merged: dict[Hashable, list[Sighting]] = defaultdict(list)
    for key, group in groups.items():
        finding = min(group, key=_plainness)[1]
        is_named = finding.title and finding.source and not finding.blame
        merged[(finding.title, finding.source) if is_named else key] += group
    for group in merged.values():
        group.sort(key=_plainness)
    return sorted(merged.values(), key=lambda group: (_rank(group[0][1]), -len(group)))


def _plainness(sighting: Sighting) -> tuple[object, ...]:
    return _rank(sighting[1]), size(sighting[0])


def _rank(finding: Finding) -> tuple[bool, int]:
    return finding.code in COMMON, _BY_HARM.index(
        finding.check if finding.check in _BY_HARM else None
    )


def briefs_of(run: Run, folder: Path) -> list[Brief]:
    files = {c.trial: c.file for each in run.explorations for c in each.causes if c.file}
    saved = {(c.trial, bug_of(c.finding)): c.file for e in run.explorations for c in e.causes}
    excerpts = {excerpt.source: excerpt for excerpt in run.excerpts}
    briefs = []
    for group in sightings(run):
        trial, finding = group[0]
        trials = list({each.id: each for each, _ in group}.values())
        own = (saved.get((each.id, bug_of(found))) for each, found in group)
        file = next(filter(None, own), None) or files.get(trial.id)
        title = finding.title or words.shortened(finding.message.partition("\n")[0], _MOST_CHARS)
        why = finding.why or (finding.message if finding.title else _expected(finding))
        briefs.append(
            Brief(
                title=without_digests(title),
                check=finding.check,
                source=finding.blame or finding.source,
                seen_at=finding.source if finding.blame else None,
                when=_when(trials),
                why=words.shortened(" ".join(without_digests(why).split()), _MOST_CHARS),
                fix=_fix(finding, excerpts.get(finding.source or "")),
                modes=[
                    m for m in ("sync", "async", "exit") if any(t.durability == m for t in trials)
                ],
                is_common=finding.code in COMMON,
                trials=[each.id for each in trials],
                replay=shlex.join(["chaos", "run", short_path(folder / file)])
                if file
                else trial.replay,
            )
        )
    return briefs


def _expected(finding: Finding) -> str:
    return finding.expected and f"expected: {finding.expected}"


def _when(trials: list[Trial]) -> str:
    """One example of each of the first kinds of fault."""
    if any(not trial.faults for trial in trials):
        return "always, with no fault at all"
    kinds: dict[Hashable, str] = {}
    # After the plainest come the faults that everyone meets.
    for trial in (trials[0], *sorted(trials[1:], key=lambda each: not _is_everyday(each))):
        kind = tuple(sorted(fault["type"] for fault in trial.faults))
        kinds.setdefault(kind, trial.when or trial.label)
    told = list(dict.fromkeys(kinds.values()))
    more = f" (and {words.plural(len(told) - _MOST_WHENS, 'other way')})" * bool(told[_MOST_WHENS:])
    return ", or ".join(told[:_MOST_WHENS]) + more


def _is_everyday(trial: Trial) -> bool:
    families = (registry().strategies.get(fault["type"]) for fault in trial.faults)
    return all(family and family.default for family in families)


def _fix(finding: Finding, excerpt: Excerpt | None) -> str:
    before, advice, _ = finding.fix.partition(KEY_ADVICE)
    if not (advice and excerpt and excerpt.key):
        return finding.fix
    return f"{excerpt.key}" + (f"  Also: {before.strip()}" if before else "")
