"""A trial's history in lanes. Rows follow the order of events, so that idle time takes no room."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from graphchaos_reports import remarks
from graphchaos_reports.folder import Record, SavedRun, UnreadableHistory
from graphchaos_reports.narration import CHECKPOINTS, NODES, PROCESSES, Row, narrate
from graphchaos_reports.words import plural

# What an event with a missing or mistyped field raises.
DAMAGE = (KeyError, TypeError, ValueError, AttributeError)
_MOST_ROWS = 400
_MOST_DETAIL_CHARS = 120_000
_MOST_SERVICE_LANES = 5
_SHARED_LANE = "(others)"
_MARKS = {
    "plain": "event",
    "quiet": "minor event",
    "effect": "side effect",
    "duplicate": "repeated side effect",
    "fault": "injected fault",
    "kill": "signal to the process",
    "error": "error",
    "busy": "in progress",
    "proof": "evidence for a finding",
}


@dataclass
class Timeline:
    lanes: list[str] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def key(self) -> dict[str, str]:
        """What each of its marks means."""
        used = {row.kind for row in self.rows} | {"proof" for row in self.rows if row.proof}
        used |= {"busy" for row in self.rows if row.busy}
        return {mark: meaning for mark, meaning in _MARKS.items() if mark in used}


def timeline(run: SavedRun, trial: Record) -> Timeline:
    if note := remarks.inferred(trial):
        return Timeline(notes=[note])
    try:
        return _build(run.history(trial), trial)
    except UnreadableHistory as error:
        return Timeline(notes=[f"No timeline: {error}."])
    except DAMAGE:
        return Timeline(notes=[f"No timeline: {trial['history']}: an event is damaged."])


def _build(events: list[Record], trial: Record) -> Timeline:
    proof = {each["event"] for finding in trial["findings"] for each in finding["evidence"]}
    requests = {event["id"]: event for event in events if event["type"] == "request"}
    rows: list[Row] = []
    busy: dict[int, set[str]] = {}
    for index, under_way in _worth_showing(events, proof):
        row = narrate(events[index], requests)
        row.t, row.event, row.proof = events[index]["t"], index, index in proof
        if not (rows and _absorb(rows[-1], row, events)):
            rows.append(row)
        busy[rows[-1].event] = under_way
    _mark_duplicates(rows, trial)
    notes = [] if events[-1]["type"] == "trial_ended" else ["The history is cut short."]
    rows, cuts = _fit(rows)
    notes += [f"{cut} left out; see {trial['history']}." for cut in cuts]
    lanes = _lanes(rows)
    for row in rows:
        row.lane = row.lane if row.lane in lanes else _SHARED_LANE
        row.busy = [index for index, lane in enumerate(lanes) if lane in busy[row.event]]
    return Timeline(lanes, rows, notes)


def _worth_showing(events: list[Record], proof: set[int]) -> Iterator[tuple[int, set[str]]]:
    """Each such event's index, and the lanes in which something is under way after it."""
    signalled = {event["point"] for event in events if event["type"] == "signal"} - {None}
    under_way: dict[tuple[object, ...], str] = {}
    breakers: dict[str, str] = {}
    for index, event in enumerate(events):
        process, shown = event.get("process"), True
        match event["type"]:
            case "process_started":
                under_way[process,] = PROCESSES
            case "process_ended":
                under_way = {key: lane for key, lane in under_way.items() if key[0] != process}
            case "node_started":
                under_way[process, event["task"]] = NODES
            case "node_ended":
                under_way.pop((process, event["task"]), None)
            case "request":
                under_way[process, event["id"]] = event["service"]
            case "response" | "hangup":
                under_way.pop((process, event["request"]), None)
            case "breaker":
                shown = breakers.get(event["service"], "closed") != event["state"]
                breakers[event["service"]] = event["state"]
            case "fault":
                shown = event["point"] not in signalled
            case "logged":
                shown = bool(event["entries"])
            case "trial_ended":
                shown = event["timed_out"]
            case "point" | "trial_started" | "process_ready" | "interrupted":
                shown = False
        if shown or index in proof:
            yield index, set(under_way.values())


def _absorb(last: Row, row: Row, events: list[Record]) -> bool:
    """Writes in a row are one line, and so is a node that ran with nothing in between."""
    before, after = events[last.event], events[row.event]
    if last.proof or row.proof or last.kind != row.kind:
        return False
    if before["type"] == after["type"] == "write" and len(last.text) < 80:
        last.text += f", {row.text}"
        return True
    whole = (before["type"], after["type"]) == ("node_started", "node_ended")
    if whole and (before["process"], before["task"]) == (after["process"], after["task"]):
        last.text = f"{after['node']} runs" if after["status"] == "ok" else row.text
        return True
    return False


def _mark_duplicates(rows: list[Row], trial: Record) -> None:
    for finding in trial["findings"]:
        if finding["check"] == "no_duplicate_effects":
            cited = {each["event"] for each in finding["evidence"]}
            copies = [row for row in rows if row.event in cited and row.kind == "effect"]
            for count, row in enumerate(copies, 1):
                row.kind, row.text = "duplicate", f"copy {count}: {row.text}"


def _fit(rows: list[Row]) -> tuple[list[Row], list[str]]:
    """Keeps what is nearest to the evidence, the kills and the two ends. Says what it cut."""
    anchors = [index for index, row in enumerate(rows) if row.proof or row.kind == "kill"][:40]
    anchors += [0, len(rows) - 1]
    ranked = sorted(range(len(rows)), key=lambda i: min(abs(i - anchor) for anchor in anchors))
    kept, room, bare = ranked[:_MOST_ROWS], _MOST_DETAIL_CHARS, 0
    for row in (rows[index] for index in kept if rows[index].detail):
        room -= len(row.detail)
        if room < 0:
            row.detail, bare = "", bare + 1
    cuts = [plural(len(rows) - len(kept), "row")] if len(rows) > len(kept) else []
    cuts += [f"The details of {plural(bare, 'row')}"] if bare else []
    shown, previous = [], -1
    for index in sorted(kept):
        if index > previous + 1:
            first, text = rows[previous + 1], f"… {plural(index - previous - 1, 'row')} left out"
            shown.append(Row(PROCESSES, text, "quiet", t=first.t, event=first.event))
        shown.append(rows[previous := index])
    return shown, cuts


def _lanes(rows: list[Row]) -> list[str]:
    used = dict.fromkeys(row.lane for row in rows)
    services = [lane for lane in used if lane not in (PROCESSES, NODES, CHECKPOINTS)]
    if len(services) > _MOST_SERVICE_LANES:
        services = [*services[: _MOST_SERVICE_LANES - 1], _SHARED_LANE]
    nodes, checkpoints = ([lane] if lane in used else [] for lane in (NODES, CHECKPOINTS))
    return [PROCESSES, *nodes, *services, *checkpoints]
