"""Which durability mode to use, and why."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import takewhile

from graphchaos_reports.folder import Record, SavedRun
from graphchaos_reports.overview import state
from graphchaos_reports.words import listed, plural

_SAFEST_FIRST = ("sync", "async", "exit")
_RISKS = {
    "async": "`async` saves a step while the next one is already running. If the database is "
    "slow, a crash can lose steps that had finished, and they run again with their side effects.",
    "exit": "`exit` saves only when the run ends or waits for an answer. A crash loses every step "
    "since then, and they all run again with their side effects.",
}


@dataclass
class Recommendation:
    mode: str | None
    reason: str
    risks: list[str] = field(default_factory=list)  # What each weaker mode can lose.


@dataclass
class _ModeEvidence:
    mode: str
    passed: bool
    searched: bool  # Every scenario was killed at every point.
    kills: list[Record]  # The judged trials that had one.

    @property
    def harmed(self) -> int:
        return sum(bool(trial["findings"]) for trial in self.kills)


def has_passed(run: SavedRun, scenario: str, mode: str) -> bool:
    """Every planned trial ran and passed, with no known failure."""
    trials = run.grid[scenario].get(mode, [])
    has_untried = any(
        entry.startswith(f"{mode}:")
        for exploration in run.results["explorations"]
        if exploration["scenario"] == scenario
        for entry in exploration["untried"]
    )
    all_passed = bool(trials) and all(state(trial) == "pass" for trial in trials)
    return _is_whole(run) and all_passed and not has_untried


def _is_whole(run: SavedRun) -> bool:
    return run.results["complete"] and not run.results["shard"] and not run.results["problems"]


def recommend(run: SavedRun) -> Recommendation:
    """The safest mode, unless a cheaper one has passed a kill at every point."""
    if not _is_whole(run):
        return Recommendation(None, "This run is partial or has a problem, so it cannot compare.")
    tested = [each for mode in _SAFEST_FIRST if (each := _evidence(run, mode)).kills]
    if not tested:
        reason = "Nothing was killed, so this run cannot say which mode survives a crash."
        return Recommendation(None, f"{reason} `chaos explore` tests that.")
    if not tested[1:]:
        reason = f"Only `{tested[0].mode}` met a kill, so this run cannot compare the modes."
        return Recommendation(None, reason)
    risks = [_risk(each) for each in tested if each.mode in _RISKS]
    # A search tries some faults only in the safest mode, so a failure there counts against all.
    if proven := list(takewhile(lambda each: each.passed and each.searched, tested))[1:]:
        reason = "It is the cheapest mode that passed every trial, with a kill at every point."
        return Recommendation(proven[-1].mode, reason, risks)
    safest = tested[0].mode
    reason = "It risks the least work in a crash, and no cheaper mode was proved as safe. "
    reason += _harm(tested)
    if any(trial["findings"] for trial in run.trials if trial["durability"] == safest):
        reason += f" What still fails under `{safest}` needs a fix in your code."
    return Recommendation(safest, reason, risks)


def _evidence(run: SavedRun, mode: str) -> _ModeEvidence:
    scenarios = [name for name, by_mode in run.grid.items() if by_mode.keys() & {*_SAFEST_FIRST}]
    explorations = run.results["explorations"]
    searched = {each["scenario"] for each in explorations if f"{mode} landed" in each["columns"]}
    kills = [
        trial
        for trial in run.trials
        if trial["durability"] == mode and trial["kills"] and trial["verdict"] in ("pass", "fail")
    ]
    passed = all(has_passed(run, scenario, mode) for scenario in scenarios)
    return _ModeEvidence(mode, passed, searched.issuperset(scenarios), kills)


def _harm(tested: list[_ModeEvidence]) -> str:
    shares = [
        f"{each.harmed:,} of {len(each.kills):,} trials under `{each.mode}`" for each in tested
    ]
    return f"With a kill, a check failed in {listed(shares, 'and')}."


def _risk(evidence: _ModeEvidence) -> str:
    if evidence.mode != "async":
        return _RISKS[evidence.mode]
    slow = [t for t in evidence.kills if any(f.get("writes") == "lost" for f in t["faults"])]
    if slow:
        harmed = sum(bool(trial["findings"]) for trial in slow)
        found = f"With slow saves, a check failed in {harmed:,} of {plural(len(slow), 'trial')}."
    else:
        found = "Every kill in this run let its saves finish first, which is its best case."
        found += " `chaos explore` tries the worst."
    return f"{_RISKS['async']} {found}"
