"""What a crash map's saved cells leave out, worked out from the trials of the same run."""

from __future__ import annotations

from collections.abc import Iterable

from graphchaos_reports.folder import Record
from graphchaos_reports.remarks import is_lost_reply

_STATES = {"no_duplicate_effects": "duplicated", "no_lost_effects": "lost", "completes": "stuck"}


def completed(exploration: Record, trials: Iterable[Record]) -> Record:
    """Returns the exploration with its implied cells filled in, and with `lost_replies` rows."""
    own = [trial for trial in trials if trial["scenario"] == exploration["scenario"]]
    broken = _modes_that_fail_with_no_fault(own)
    skipped = {
        (trial["durability"], fault.get("at"), fault.get("nth", 1))
        for trial in own
        if trial["verdict"] == "skipped"
        for fault in trial["faults"]
    }

    def judged(row: Record) -> Record:
        return row | {"cells": {c: _doubted(cell, c, broken) for c, cell in row["cells"].items()}}

    rows = [_filled(row, exploration["columns"], skipped) for row in exploration["crash_map"]]
    return exploration | {
        "crash_map": list(map(judged, rows)),
        "lost_replies": list(map(judged, _lost_replies(own))),
        "broken_modes": broken,
    }


def _modes_that_fail_with_no_fault(trials: list[Record]) -> list[str]:
    return [
        trial["durability"]
        for trial in trials
        if trial["baseline"] and any(not finding["known"] for finding in trial["findings"])
    ]


def _doubted(cell: Record, column: str, broken: list[str]) -> Record:
    """A search drops the findings that the run with no faults has too, so a pass proves nothing."""
    is_unproven = cell["state"] == "safe" and column.partition(" ")[0] in broken
    return cell | {"state": "inconclusive"} if is_unproven else cell


def _filled(row: Record, columns: list[str], skipped: set[tuple[str, str, int]]) -> Record:
    """A search plans no `lost` kill where no write is pending, as it equals the `landed` one."""
    cells = dict(row["cells"])
    for column in columns:
        mode, _, kind = column.partition(" ")
        landed = cells.get(f"{mode} landed")
        if kind == "lost" and landed and (mode, row["point"], row["nth"]) not in skipped:
            cells.setdefault(column, landed | {"implied": True})
    return row | {"cells": cells}


def _lost_replies(trials: list[Record]) -> list[Record]:
    """A row for each request whose reply the search dropped, with a cell for each mode."""
    explored = [trial for trial in trials if trial["explored"] and trial["verdict"] != "skipped"]
    fewest = min((len(trial["faults"]) for trial in explored), default=0)
    rows: dict[tuple[str, int], Record] = {}
    for trial in explored:
        if len(trial["faults"]) == fewest and is_lost_reply(fault := trial["faults"][-1]):
            service, nth = fault["service"], fault.get("nth", 1)
            row = rows.setdefault((service, nth), {"service": service, "nth": nth, "cells": {}})
            row["cells"][trial["durability"]] = {"state": _state(trial), "trial": trial["id"]}
    return list(rows.values())


def _state(trial: Record) -> str:
    checks = {finding["check"] for finding in trial["findings"]}
    if not checks:
        return "safe" if trial["verdict"] == "pass" else "inconclusive"
    return next((state for check, state in _STATES.items() if check in checks), "failed")
