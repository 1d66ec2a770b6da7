"""What every format says first: the verdict, the findings by cause, and each mode's result."""

from __future__ import annotations

import shlex
from collections import Counter, defaultdict
from dataclasses import dataclass

from graphchaos_reports import leads, remarks
from graphchaos_reports.folder import Record, SavedRun
from graphchaos_reports.words import plural, seconds, short_path

VERDICTS = ("fail", "inconclusive", "skipped", "pass")  # The first that is present prevails.


@dataclass
class Group:
    """Trials of one scenario that have something in common. The first stands for them all."""

    trials: list[Record]

    @property
    def trial(self) -> Record:
        return self.trials[0]

    @property
    def where(self) -> str:
        modes = ", ".join(dict.fromkeys(trial["durability"] for trial in self.trials))
        inferred = sum(bool(trial.get("same_as")) for trial in self.trials)
        count = plural(len(self.trials), "trial") + (
            f" ({inferred:,} inferred)" if inferred else ""
        )
        return f"{self.trial['scenario']}: {count} under {modes}"


@dataclass
class Trigger(Group):
    """The trials of one cause that had the same kind of fault."""

    kind: str

    @property
    def is_crash(self) -> bool:
        return any(trial["kills"] for trial in self.trials)


@dataclass
class CauseCard(Group):
    finding: Record
    replay: str | None
    summary: str = ""
    flaky: bool = False

    @property
    def sentence(self) -> str:
        return leads.sentence(self.finding, *self.trials)

    @property
    def details(self) -> str:
        """The message, unless the sentence holds it."""
        return "" if leads.says_it_all(self.finding, self.trial) else str(self.finding["message"])

    @property
    def triggers(self) -> list[Trigger]:
        """The first is that of the trial whose finding is shown."""
        found: dict[str, Trigger] = {}
        for trial in self.trials:
            kind = leads.trigger(trial) or "no fault"
            found.setdefault(kind, Trigger([], kind)).trials.append(trial)
        return list(found.values())

    @property
    def kinds(self) -> list[tuple[str, str]]:
        return remarks.by_fault_kind(self.trials, self.finding)


@dataclass
class Reason(Group):
    text: str


@dataclass
class ChangeLine:
    kind: str
    scenario: str
    mode: str
    message: str
    trials: list[str | None]


@dataclass
class ModeResult:
    state: str  # A verdict, or "known".
    notes: str
    trial: Record  # The one to look at.

    @property
    def word(self) -> str:
        return state_word(self.state)


def state(trial: Record) -> str:
    """Its verdict, except that a pass with a known failure is not called a pass."""
    known = trial["verdict"] == "pass" and trial["findings"]
    return "known" if known else str(trial["verdict"])


def state_word(state: str) -> str:
    return "known failure" if state == "known" else state


def headline(run: SavedRun) -> str:
    marks = [] if run.results["complete"] else ["incomplete"]
    marks += [f"shard {run.results['shard']}"] if run.results["shard"] else []
    against = " against the baseline" if run.comparison else ""
    return run.verdict.upper() + against + (f" ({', '.join(marks)})" if marks else "")


def tally(run: SavedRun) -> str:
    counts = Counter(map(state, run.trials))
    parts = [f"{counts[verdict]:,} {verdict}" for verdict in VERDICTS if counts[verdict]]
    parts += [f"{counts['known']:,} with a known failure"] if counts["known"] else []
    took = f" in {seconds(run.results['duration_s'])}" if run.results["duration_s"] else ""
    count = remarks.trial_count([trial.get("same_as") for trial in run.trials])
    return f"{count}{took}: {', '.join(parts)}".rstrip(": ")


def problems(run: SavedRun) -> list[str]:
    """What keeps the run as a whole from passing, whatever its trials did."""
    found = list(run.results["problems"])
    if not run.results["complete"]:
        found.append("The run is incomplete: it stopped before all of its trials had run.")
    unexplained = not found and all(trial["verdict"] != "inconclusive" for trial in run.trials)
    if run.results["verdict"] == "inconclusive" and unexplained:
        found.append("Nothing was tested: every trial was skipped, or there were none.")
    return found


def causes(run: SavedRun) -> list[CauseCard]:
    """Findings with the same check, service and node are one bug. Known ones are kept apart."""
    found = []
    for saved in (cause for each in run.results["explorations"] for cause in each["causes"]):
        ids = dict.fromkeys([saved["trial"], *saved["trials"]])
        if trials := [run.by_id[id] for id in ids if id in run.by_id]:
            replay = trials[0]["replay"]
            if saved["file"]:
                replay = shlex.join(["chaos", "run", short_path(run.path / saved["file"])])
            flaky = saved["replays"] is False
            found.append(CauseCard(trials, saved["finding"], replay, saved["summary"], flaky))
    explained = {trial["id"] for cause in found for trial in cause.trials}
    groups: dict[tuple[object, ...], CauseCard] = {}
    for trial in run.trials:
        for finding in trial["findings"]:
            check, place = finding["check"], (finding["service"], finding["node"])
            if finding["known"] or trial["id"] not in explained or check == "known_failures":
                which = place if any(place) else finding["expected"]
                key = (finding["known"], trial["scenario"], check, which)
                groups.setdefault(key, CauseCard([], finding, trial["replay"])).trials.append(trial)
    return _as_briefed([*found, *groups.values()], run.results.get("briefs") or [])


def _as_briefed(cards: list[CauseCard], briefs: list[Record]) -> list[CauseCard]:
    """In the terminal's order, and with its fix, which has the user's own names."""

    def place(card: CauseCard) -> int:
        key = card.finding["check"], card.finding.get("blame") or card.finding["source"]
        own = (n for n, each in enumerate(briefs) if (each["check"], each["source"]) == key)
        return next((n for n in own if card.trial["id"] in briefs[n]["trials"]), len(briefs))

    for card in cards:
        for brief in briefs[place(card) :][:1]:
            card.finding = card.finding | {"fix": brief["fix"]}
    return sorted(cards, key=place)


def reasons(run: SavedRun) -> list[Reason]:
    groups: dict[tuple[bool, str, str], Reason] = {}
    for trial in run.trials:
        for text in trial["reasons"]:
            key = (trial["verdict"] == "skipped", trial["scenario"], text)
            groups.setdefault(key, Reason([], text)).trials.append(trial)
    return sorted(groups.values(), key=lambda reason: reason.trial["verdict"] == "skipped")


def restarts_from_scratch(run: SavedRun) -> list[Group]:
    groups = defaultdict(list)
    for trial in run.trials:
        if trial["restarts_from_scratch"]:
            groups[trial["scenario"], trial["durability"]].append(trial)
    return [Group(trials) for trials in groups.values()]


def changes(comparison: Record | None) -> list[ChangeLine]:
    groups: dict[tuple[str, str, str, str], ChangeLine] = {}
    for each in comparison["changes"] if comparison else ():
        key = (each["kind"], each["scenario"], each["durability"] or "", each["message"])
        groups.setdefault(key, ChangeLine(*key, [])).trials.append(each["trial"])
    return list(groups.values())


def mode_results(run: SavedRun) -> dict[str, dict[str, ModeResult]]:
    """By scenario, those that did not pass first, then by mode."""
    table = {
        scenario: {mode: _mode_result(trials) for mode, trials in by_mode.items()}
        for scenario, by_mode in run.grid.items()
    }

    def rank(scenario: str) -> tuple[bool, bool]:
        states = {result.state for result in table[scenario].values()}
        return "fail" not in states, "inconclusive" not in states

    return {scenario: table[scenario] for scenario in sorted(table, key=rank)}


def mode_totals(run: SavedRun) -> dict[str, ModeResult]:
    """Each mode's worst result over all scenarios, and how many trials had it."""
    totals = {}
    for mode in run.modes:
        trials = [trial for trial in run.trials if trial["durability"] == mode]
        worst = _mode_result(trials)
        count = sum(state(trial) == worst.state for trial in trials)
        totals[mode] = ModeResult(worst.state, f"{count:,} of {len(trials):,}", worst.trial)
    return totals


def _mode_result(trials: list[Record]) -> ModeResult:
    states = list(map(state, trials))
    worst = next(s for s in ("fail", "inconclusive", "known", "skipped", "pass") if s in states)
    alike = [trial for trial, each in zip(trials, states, strict=True) if each == worst]
    trial = min(alike, key=lambda trial: (trial["baseline"], bool(trial.get("same_as"))))
    if any(each["explored"] for each in trials):
        return ModeResult(worst, f"{len(alike):,} of {len(trials):,} trials", trial)
    return ModeResult(worst, ", ".join(trial_notes(trial)), trial)


def trial_notes(trial: Record) -> list[str]:
    notes = ["inferred"] if trial.get("same_as") else []
    if has_outcome(trial):
        took = "" if trial["recovery_s"] is None else f" in {seconds(trial['recovery_s'])}"
        # A run that charged twice came to an end, but nobody would say that it recovered.
        is_harmed = trial["findings"] and trial["outcome"] == "recovered"
        notes.append(("finished" if is_harmed else trial["outcome"]) + took)
    for counts, noun in (
        (trial["duplicates"], "duplicate"),
        (trial["lost"], "lost effect"),
        (trial["breaker_trips"] or {}, "breaker trip"),
    ):
        notes += [plural(sum(counts.values()), noun)] if any(counts.values()) else []
    return notes + (["restarted from scratch"] if trial["restarts_from_scratch"] else [])


def has_outcome(trial: Record) -> bool:
    """With no fault there is nothing to recover from, and an unproven trial shows no recovery."""
    return bool(trial["outcome"] and not trial["baseline"] and trial["verdict"] in ("pass", "fail"))


def finding_lines(finding: Record) -> list[tuple[str, str]]:
    """A finding's parts, in the order that every format gives them."""
    lines = [("expected", finding["expected"]), ("happened", finding["message"])]
    lines += [("event", f"{each['t']:.3f}s {each['text']}") for each in finding["evidence"]]
    lines += [("where", short_path(finding["source"] or "")), ("fix", finding["fix"])]
    return [(label, text) for label, text in lines if text]
