"""What the scenarios that were worked out leave untested, and so keeps a run from passing."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator

from graphchaos.history.redact import Redactor
from graphchaos.onboarding.world import code
from graphchaos.onboarding.world.coverage import Coverage, features_of
from graphchaos.onboarding.world.draft import Draft
from graphchaos.onboarding.world.observation import (
    SEVERAL_CALLS,
    SEVERAL_CALLS_THAT_ACT,
    Observation,
)


def gaps(coverage: Coverage, kept: list[Observation]) -> Iterator[str]:
    tried, draft, root = coverage.tried, coverage.draft, coverage.root
    covered = features_of(kept) | {SEVERAL_CALLS, SEVERAL_CALLS_THAT_ACT}
    errors = _errors_of_tools_that_only_failed(tried, covered)
    hollow = list(_by_cause(errors))
    if hollow and coverage.has_put_off_reads:
        hollow[-1] += ". Mend that first, since the tools that only read get no trial until then"
    if draft.runs_sql and not draft.databases:
        hollow.append("a tool runs SQL, and no table was found to give it a real statement")
    if hollow:
        yield from _missing_databases(tried, draft)
        yield from hollow
    for name, refusal in draft.refused_tools.items():
        yield f"the tool {name} was left out, because {refusal}"
    lines = set[code.Line]().union(*(each.lines for each in kept))
    passed = set[code.Line]().union(*(e.lines.difference(e.notes["raised at"]) for e in kept))
    for (file, line), call in code.acts(root, lines).items():
        if (file, line) not in passed:
            how = "past" if (file, line) in lines else "to"
            yield f"no run got {how} {call}() at {file}:{line}, which looks like a side effect"
    beyond = (each for each in tried if each.obstacle and each.features - covered)
    for obstacle in dict.fromkeys(each.obstacle for each in beyond):
        if not any(_cause(error) in _cause(str(obstacle)) for error in errors.values()):
            yield f"the runs that got further did not end: {obstacle}"


def _errors_of_tools_that_only_failed(
    tried: list[Observation], covered: set[Hashable]
) -> dict[str, str]:
    return {
        name: Redactor(()).text(error).partition("\n")[0][:200]
        for each in tried
        for name, error, _ in each.notes["tool raised"]
        if ("returned", name) not in covered
    }


def _by_cause(errors: dict[str, str]) -> Iterator[str]:
    for cause in dict.fromkeys(map(_cause, errors.values())):
        names = [name for name, error in errors.items() if _cause(error) == cause]
        tools = "tools" if names[1:] else "tool"
        yield f"the {tools} {', '.join(names)} only ever gave errors: {errors[names[0]]}"


def _cause(error: str) -> str:
    """Each tool's error may hold the number that was made up for it."""
    return re.sub(r"\d+", "0", error)


def _missing_databases(tried: list[Observation], draft: Draft) -> Iterator[str]:
    opened = [note for each in tried for note in each.notes["sqlite file"]]
    has_tables = {draft.services.get(name, {}).get("path") for name in draft.databases}
    written = {each.get("path") for n, each in draft.services.items() if _is_written(n, tried)}
    for file in sorted({file for file, exists in opened if not exists} - has_tables - written):
        yield (
            f"the database {file} is missing, and nothing made its tables. Put it there, or add "
            f"to chaos.yaml: services: {{db: {{kind: sqlite, path: {file}, setup: schema.sql}}}}"
        )


def _is_written(service: str, tried: list[Observation]) -> bool:
    return any(service in each.called for each in tried)
