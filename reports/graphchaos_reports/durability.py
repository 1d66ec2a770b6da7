"""The price of durability: what each mode writes, beside the work that this saves."""

from __future__ import annotations

import json
from dataclasses import dataclass

from graphchaos_reports import drawing
from graphchaos_reports.charts import Chart
from graphchaos_reports.drawing import Bar
from graphchaos_reports.folder import Record, SavedRun
from graphchaos_reports.recommendation import has_passed
from graphchaos_reports.tables import total
from graphchaos_reports.words import NOT_OBSERVED, number, plural, seconds

_MODES = ("sync", "async", "exit")


@dataclass
class ModePrice:
    mode: str
    passed: bool
    writes: float | None  # With no faults, so that every mode does the same work.
    write_s: float | None
    redone: float | None  # Over the faults that were judged in every mode.
    redone_s: float | None


@dataclass
class ModeCost:
    scenario: str
    modes: list[ModePrice]
    compared: int  # How many sets of faults were judged in every mode.

    def saved(self, mode: ModePrice) -> tuple[float | None, float | None]:
        """Task runs and seconds, against the mode that redid the most."""
        worst = max(self.modes, key=lambda each: (each.redone or 0, each.redone_s or 0))
        if mode.redone is None or worst.redone is None:
            return None, None
        # With as many runs redone, a difference in their times is only noise.
        fewer = worst.redone - mode.redone
        return fewer, max((worst.redone_s or 0) - (mode.redone_s or 0), 0) if fewer else 0


@dataclass
class Durability:
    charts: list[Chart]
    prices: list[ModeCost]


def durability(run: SavedRun) -> Durability | None:
    found = prices(run)
    if not found:
        return None
    # Sums are fair only over scenarios that were measured in the same modes.
    alike: dict[tuple[str, ...], list[ModeCost]] = {}
    for price in found:
        measured = tuple(each.mode for each in price.modes if each.writes is not None)
        alike.setdefault(measured, []).append(price)
    modes = max(alike, key=lambda modes: (len(modes), len(alike[modes])))
    whole = _summed(alike[modes], modes)
    scope = plural(len(alike[modes]), "scenario")
    charts = [_writes_chart(whole, scope), _redone_chart(whole)] if modes else []
    return Durability(charts, found)


def prices(run: SavedRun) -> list[ModeCost]:
    found = []
    for scenario, by_mode in run.grid.items():
        judged = {mode: _judged(by_mode[mode]) for mode in by_mode if mode in _MODES}
        if not judged:
            continue
        shared = set.intersection(*map(set, judged.values()))
        modes = []
        for mode, by_faults in judged.items():
            trials, alike = by_mode[mode], [by_faults[faults] for faults in shared]
            baseline = [t for t in trials if t["baseline"] and t["outcome"] == "recovered"]
            modes.append(
                ModePrice(
                    mode,
                    has_passed(run, scenario, mode),
                    *(
                        total(t[key] for t in baseline)
                        for key in ("checkpoint_writes", "checkpoint_s")
                    ),
                    *(total(t[key] for t in alike) for key in ("redone", "redone_s")),
                )
            )
        found.append(ModeCost(scenario, modes, len(shared)))
    return found


def _judged(trials: list[Record]) -> dict[str, Record]:
    """By their faults, which is what makes trials of different modes alike."""
    return {
        json.dumps([fault | {"fired": 0} for fault in trial["faults"]], sort_keys=True): trial
        for trial in trials
        if not trial["baseline"] and trial["verdict"] in ("pass", "fail")
    }


def _summed(found: list[ModeCost], modes: tuple[str, ...]) -> ModeCost:
    summed = []
    for mode in modes:
        parts = [each for price in found for each in price.modes if each.mode == mode]
        summed.append(
            ModePrice(
                mode,
                passed=len(parts) == len(found) and all(part.passed for part in parts),
                writes=total(part.writes for part in parts),
                write_s=total(part.write_s for part in parts),
                redone=total(part.redone for part in parts),
                redone_s=total(part.redone_s for part in parts),
            )
        )
    compared = sum(price.compared for price in found)
    return ModeCost("", summed, compared)


def _with_time(count: float | None, noun: str, time: float | None) -> str:
    if count is None:
        return NOT_OBSERVED
    return f"{count:,.0f} {noun}" + (f", {seconds(time)}" if count else "")


def _writes_chart(whole: ModeCost, scope: str) -> Chart:
    title = "Cost: checkpoint writes"
    groups = [
        (m.mode, [Bar(m.writes, _with_time(m.writes, "writes", m.write_s))]) for m in whole.modes
    ]
    rows = [[each.mode, number(each.writes), seconds(each.write_s)] for each in whole.modes]
    note = f"In one run of {scope} with no faults. The graph waits for them only under sync."
    return Chart(title, note, drawing.bars(title, groups), ["mode", "writes", "time"], rows)


def _redone_chart(whole: ModeCost) -> Chart:
    title, groups, rows = "Benefit: less work to redo", [], []
    if not whole.compared:
        return Chart(title, "Redone work was not observed: no fault was tried in every mode.")
    for each in whole.modes:
        runs, time = whole.saved(each)
        redone = Bar(each.redone, _with_time(each.redone, "ran again", each.redone_s), "warn")
        groups.append((each.mode, [redone, Bar(runs, _with_time(runs, "avoided", time), "good")]))
        rows.append(
            [each.mode, number(each.redone), seconds(each.redone_s), number(runs), seconds(time)]
        )
    note = (
        f"Finished tasks that ran again, in the {plural(whole.compared, 'trial')} that every mode "
        "had in common. Avoided is the difference from the mode that redid the most."
    )
    headings = ["mode", "ran again", "time", "avoided", "time"]
    return Chart(title, note, drawing.bars(title, groups), headings, rows)
