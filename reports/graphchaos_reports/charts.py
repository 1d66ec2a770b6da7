"""The charts that sum up a run, each with the table behind it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from markupsafe import Markup

from graphchaos_reports import drawing
from graphchaos_reports.drawing import Bar
from graphchaos_reports.folder import Record, SavedRun
from graphchaos_reports.overview import has_outcome, state
from graphchaos_reports.tables import trials_frame
from graphchaos_reports.words import NOT_OBSERVED, number, plural, seconds

_OUTCOMES = {
    "recovered": "good",
    "degraded": "warn",
    "failed": "bad",
    "with a known failure": "bad",
    "raised, as allowed": "warn",
    "inconclusive": "soft",
    "skipped": "soft",
}
_ALWAYS_SHOWN = ("recovered", "degraded", "failed")
_MOST_GROUPS = 5
_CHARTED = ("durability", "outcome", "recovery_s", "effects", "duplicates", "lost", "breaker_trips")


@dataclass
class Chart:
    title: str
    note: str  # How to read it, or why there is nothing to draw.
    svg: Markup | None = None
    headings: Sequence[str] = ()
    rows: Sequence[Sequence[object]] = field(default_factory=list)


Modes = dict[str, pd.DataFrame]


def summary_charts(run: SavedRun) -> list[Chart]:
    frame = trials_frame(run.results, _CHARTED)
    faulted = frame[pd.Series([has_outcome(trial) for trial in run.trials], dtype=bool)]
    ran = frame[frame["outcome"].notna()]
    return [
        _outcomes(run),
        _recovery(_by_mode(run, faulted)),
        _effects(_by_mode(run, ran)),
        _trips(_by_mode(run, ran)),
        _requests(run),
    ]


def _by_mode(run: SavedRun, frame: pd.DataFrame) -> Modes:
    return {mode: frame[frame["durability"] == mode] for mode in run.modes}


def _sum(column: pd.Series[Any]) -> int | None:
    return int(column.sum()) if column.notna().any() else None


def _outcome(trial: Record) -> str | None:
    """Its verdict comes first, so that the chart agrees with the page's header."""
    if (verdict := state(trial)) != "pass":
        return {"fail": "failed", "known": "with a known failure"}.get(verdict, verdict)
    if not has_outcome(trial):
        return None
    return "raised, as allowed" if trial["outcome"] == "failed" else str(trial["outcome"])


def _outcomes(run: SavedRun) -> Chart:
    title = "Outcomes"
    counts = Counter((trial["durability"], _outcome(trial)) for trial in run.trials)
    seen = {outcome for _, outcome in counts if outcome}
    if not seen:
        return Chart(title, "Outcomes were not observed: no trial had a fault.")
    names = [name for name in _OUTCOMES if name in seen or name in _ALWAYS_SHOWN]
    groups = [
        (mode, [Bar(counts[mode, n], f"{counts[mode, n]:,} {n}", _OUTCOMES[n]) for n in names])
        for mode in run.modes
    ]
    rows = [[mode, *(number(counts[mode, name]) for name in names)] for mode in run.modes]
    note = (
        "Recovered: it finished and passed every check. Degraded: it passed, but some call never "
        "succeeded. Failed: it failed a check, even if it finished. Passes with no fault are left "
        "out."
    )
    return Chart(title, note, drawing.bars(title, groups), ["mode", *names], rows)


def _recovery(modes: Modes) -> Chart:
    title = "Recovery time"
    times = {mode: frame["recovery_s"].dropna() for mode, frame in modes.items()}
    if all(each.empty for each in times.values()):
        return Chart(title, "Recovery was not observed in any trial.")
    rows = [
        [mode, number(len(each))]
        + [
            seconds(float(each.quantile(share)) if len(each) else None)
            for share in (0, 0.5, 0.95, 1)
        ]
        for mode, each in times.items()
    ]
    note = (
        "From the first fault until the agent had finished its turn, whether or not it passed "
        "the checks. The time to start a new process is not counted."
    )
    svg = drawing.histograms(title, [(mode, each.tolist()) for mode, each in times.items()])
    return Chart(title, note, svg, ["mode", "trials", "fastest", "median", "95%", "slowest"], rows)


def _effects(modes: Modes) -> Chart:
    title = "Duplicate and lost side effects"
    if all(frame["effects"].isna().all() for frame in modes.values()):
        return Chart(title, "Side effects were not observed: no service in this run has any.")
    groups, rows = [], []
    for mode, frame in modes.items():
        applied, extra, lost = (_sum(frame[name]) for name in ("effects", "duplicates", "lost"))
        both = [Bar(extra, f"{number(extra)} duplicated", "bad")]
        both += [Bar(lost, f"{number(lost)} lost", "warn")]
        groups.append((mode, [Bar(None, NOT_OBSERVED)] if applied is None else both))
        rows.append([mode, *map(number, (frame["effects"].count(), applied, extra, lost))])
    note = "Compared with a run with no faults, and summed over all trials."
    headings = ["mode", "trials", "side effects", "duplicated", "lost"]
    return Chart(title, note, drawing.bars(title, groups), headings, rows)


def _trips(modes: Modes) -> Chart:
    title = "Breaker trips"
    trips = {mode: _sum(frame["breaker_trips"]) for mode, frame in modes.items()}
    if all(count is None for count in trips.values()):
        return Chart(
            title, "Breakers were not observed. A scenario names them in `observe.breakers`."
        )
    groups = [
        (mode, [Bar(count, NOT_OBSERVED if count is None else plural(count, "trip"), "warn")])
        for mode, count in trips.items()
    ]
    rows = [[m, number(modes[m]["breaker_trips"].count()), number(n)] for m, n in trips.items()]
    note = "A circuit breaker trips when it opens. Summed over all breakers and trials."
    return Chart(title, note, drawing.bars(title, groups), ["mode", "trials", "trips"], rows)


@dataclass
class _Load:
    scenario: str
    service: str
    mode: str
    baseline: int | None
    most: int

    @property
    def growth(self) -> float:
        return self.most / (self.baseline or 1)


def _loads(scenario: str, mode: str, trials: list[Record]) -> list[_Load]:
    baseline: Record = next((t["requests"] for t in trials if t["baseline"] and t["outcome"]), {})
    most: dict[str, int] = {}
    for trial in (trial for trial in trials if has_outcome(trial)):
        for service, count in trial["requests"].items():
            most[service] = max(count, most.get(service, 0))
    return [_Load(scenario, name, mode, baseline.get(name), count) for name, count in most.items()]


def _requests(run: SavedRun) -> Chart:
    title = "Requests with and without faults"
    loads = [
        load
        for scenario, by_mode in run.grid.items()
        for mode, trials in by_mode.items()
        for load in _loads(scenario, mode, trials)
    ]
    if not loads:
        return Chart(title, "Requests were not observed under any fault.")
    loads.sort(key=lambda load: -load.growth)
    worst: dict[tuple[str, str], _Load] = {}
    for load in loads:
        worst.setdefault((load.scenario, load.service), load)
    groups = [
        (
            f"{load.service} in {load.scenario}",
            [
                Bar(load.baseline, f"no faults: {number(load.baseline)}", "soft"),
                Bar(load.most, f"with faults: {load.most:,}"),
            ],
        )
        for load in list(worst.values())[:_MOST_GROUPS]
    ]
    note = "The most that one trial sent to a service."
    if len(worst) > _MOST_GROUPS:
        note += f" These are the {_MOST_GROUPS} of {len(worst):,} that grew most."
    rows = [[x.scenario, x.service, x.mode, number(x.baseline), number(x.most)] for x in loads]
    headings = ["scenario", "service", "mode", "no faults", "most with faults"]
    return Chart(title, note, drawing.bars(title, groups), headings, rows)
