"""The crash map: the run's points in order, against each mode."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from graphchaos.formats.results import Cell, CrashRow, Exploration, Trial
from graphchaos.plugin.checks import Check
from graphchaos.runs.causes import cell_state
from graphchaos.search.candidates import Candidate


def empty(planned: Iterable[Candidate]) -> tuple[list[str], list[CrashRow]]:
    """Every planned kill, as an untried cell."""
    rows: dict[tuple[str, int], CrashRow] = {}
    order: list[tuple[str, int]] = []
    columns: dict[str, list[str]] = {}
    previous: dict[str, tuple[str, int]] = {}
    for candidate in planned:
        point, column = candidate.point, candidate.column
        if point is None or column is None:
            continue
        if point not in rows:
            rows[point] = CrashRow(point=point[0], nth=point[1])
            before = previous.get(candidate.mode)
            at_end = bool(order) and order[-1] == before
            order.insert(len(order) if at_end else order.index(before) + 1 if before else 0, point)
        previous[candidate.mode] = point
        rows[point].cells[column] = Cell(state="untried")
        if column not in columns.setdefault(candidate.mode, []):
            columns[candidate.mode].append(column)
    return [column for each in columns.values() for column in each], [
        rows[point] for point in order
    ]


def fill(
    record: Exploration,
    planned: Mapping[str, Candidate],
    trials: Iterable[Trial],
    checks: Mapping[str, Check],
) -> None:
    rows = {(row.point, row.nth): row for row in record.crash_map}
    for trial in trials:
        candidate = planned.get(trial.id)
        if candidate and candidate.point and candidate.column and trial.verdict == "skipped":
            rows[candidate.point].cells.pop(candidate.column, None)
        elif candidate and candidate.point and candidate.column:
            rows[candidate.point].cells[candidate.column] = Cell(
                state=cell_state(trial, checks), trial=trial.id
            )
