"""A crash map in the user's terms: their nodes and effects, and each window of harm as one span."""

from __future__ import annotations

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from graphchaos_reports.folder import Record
from graphchaos_reports.words import clip

_SIGNS = {"safe": "✓", "duplicated": "2×", "lost": "∅", "stuck": "■", "inconclusive": "?"}
_SIGNS |= {"untried": "○"}
_HARMLESS = ("inconclusive", "untried", "safe")  # After any harm, the first of these prevails.
_WORST_FIRST = ("duplicated", "lost", "stuck", "failed")
_NODE_START = re.compile(r"node:(.+):start")


@dataclass
class MapCell:
    """One trial: a point, in a column."""

    id: str
    point: str
    state: str
    harms: list[str]  # What it struck, such as `create charge on payments`.
    trial: str | None  # The one that ran.
    inferred: bool

    @property
    def sign(self) -> str:
        return _SIGNS.get(self.state, "✕")

    @property
    def is_harm(self) -> bool:
        return self.state not in _HARMLESS

    @property
    def tone(self) -> str:
        return "fail" if self.is_harm else self.state

    @property
    def harm(self) -> str:
        return "; ".join(self.harms)

    @property
    def words(self) -> str:
        return f"{self.state}: {self.harm}" if self.harm else self.state


@dataclass
class MapSpan:
    """Successive steps that fared alike in one column."""

    cells: list[MapCell]  # Only those in its state.
    steps: int = 1

    @property
    def cell(self) -> MapCell:
        """The one to look at, with all that the span's cells struck."""
        plainest = min(self.cells, key=lambda cell: (cell.inferred, ":applied" not in cell.point))
        harms = dict.fromkeys(harm for cell in self.cells for harm in cell.harms)
        return replace(plainest, harms=list(harms))

    @property
    def extent(self) -> str:
        first, last = self.cells[0].point, self.cells[-1].point
        return f"from {first} to {last}" if self.cells[1:] else f"at {first}"


@dataclass
class MapPoint:
    name: str
    cells: dict[str, MapCell]


@dataclass
class MapStep:
    """A node, an effect or a question, with the points from there until the next."""

    kind: str  # node, effect or other
    name: str
    points: list[MapPoint] = field(default_factory=list)
    # By column: the span that begins here, or None for a blank. One from above has no entry.
    spans: dict[str, MapSpan | None] = field(default_factory=dict)

    def worst(self, column: str) -> list[MapCell]:
        cells = [point.cells[column] for point in self.points if column in point.cells]
        state = min(cells, key=_rank).state if cells else None
        return [cell for cell in cells if cell.state == state]


def _rank(cell: MapCell) -> int:
    order = (*_WORST_FIRST, *_HARMLESS)
    return order.index(cell.state if cell.state in order else "failed")


@dataclass
class CrashMap:
    columns: list[str]
    steps: list[MapStep]

    @property
    def points(self) -> list[MapPoint]:
        return [point for step in self.steps for point in step.points]

    @property
    def cells(self) -> list[MapCell]:
        return [cell for point in self.points for cell in point.cells.values()]

    @property
    def spans(self) -> list[MapSpan]:
        return [span for step in self.steps for span in step.spans.values() if span]

    @property
    def legend(self) -> list[MapCell]:
        by_state = itertools.groupby(sorted(self.cells, key=_rank), lambda cell: cell.state)
        return [MapSpan(list(cells)).cell for _, cells in by_state]


def as_written(trials: Iterable[Record], scenario: str) -> Record | None:
    """The trial that a search of this scenario took its points from."""
    own = (t for t in trials if t["scenario"] == scenario and t["history"] and not t["explored"])
    return min(own, key=lambda trial: trial["baseline"], default=None)


def crash_map(
    exploration: Record, trials: Mapping[str, Record], events: Sequence[Record], name: str = ""
) -> CrashMap:
    """`events` are those of the trial `as_written`. `name` starts the id of each cell."""
    effects, columns = _Effects(events), exploration["columns"]
    steps: list[MapStep] = []
    for number, row in enumerate(exploration["crash_map"]):
        if step := _begins(row, effects) or (None if steps else MapStep("other", "the input")):
            steps.append(step)
        point = row["point"] + (f" #{row['nth']}" if row["nth"] > 1 else "")
        cells = {
            column: _cell(f"{name}-{number}-{index}", point, row["cells"][column], trials, effects)
            for index, column in enumerate(columns)
            if column in row["cells"]
        }
        steps[-1].points.append(MapPoint(point, cells))
    for column in columns:
        _join(steps, column)
    return CrashMap(columns, steps)


class _Effects:
    def __init__(self, events: Sequence[Record]) -> None:
        senders = {e.get("id"): e.get("node") for e in events if e["type"] == "request"}
        by_request, seen = defaultdict(list), Counter[str]()
        self.by_sender: dict[tuple[object, object], list[str]] = defaultdict(list)
        self.at: dict[tuple[str, int], list[str]] = {}
        for effect in (event for event in events if event["type"] == "effect"):
            request, operation = effect.get("request"), str(effect.get("operation"))
            by_request[request].append(operation)
            self.by_sender[effect.get("service"), senders.get(request)].append(operation)
        for point in (event for event in events if event["type"] == "point"):
            seen[name := str(point.get("name"))] += 1
            if name.endswith(":applied") and point.get("request") is not None:
                self.at[name, seen[name]] = by_request[point["request"]]

    def struck_by(self, finding: Record) -> str:
        if not finding["service"]:
            return str(finding["check"])
        known = self.by_sender[finding["service"], finding["node"]]
        named = [operation for operation in known if operation in finding["message"]]
        return _on(named, finding["service"])


def _on(operations: list[str], service: str) -> str:
    return f"{clip(', '.join(dict.fromkeys(operations)), 80)} on {service}".removeprefix(" on ")


def _begins(row: Record, effects: _Effects) -> MapStep | None:
    point, again = row["point"], f" #{row['nth']}" if row["nth"] > 1 else ""
    if node := _NODE_START.fullmatch(point):
        return (
            None if node[1].rpartition("/")[2] == "__start__" else MapStep("node", node[1] + again)
        )
    if point.startswith("interrupt:") and point.count(":") == 1:
        return MapStep("other", f"{point.partition(':')[2]} waits for an answer")
    if point.endswith(":applied"):
        operations = effects.at.get((point, row["nth"]))
        if operations or not effects.at:  # With no history, a read cannot be told from an effect.
            return MapStep("effect", _on(operations or [], point.removesuffix(":applied")))
    return None


def _cell(
    id: str, point: str, saved: Record, trials: Mapping[str, Record], effects: _Effects
) -> MapCell:
    trial = trials.get(saved["trial"], {})
    findings = trial.get("findings") or []
    # A count or a state that is wrong follows from what a node did to a service.
    roots = [each for each in findings if each["service"]] or findings
    struck = dict.fromkeys(map(effects.struck_by, roots if saved["state"] != "stuck" else ()))
    harms = [harm for harm in struck if not any(each.endswith(f" on {harm}") for each in struck)]
    ran = trial.get("same_as")
    return MapCell(id, point, saved["state"], harms, ran or saved["trial"], bool(ran))


def _join(steps: list[MapStep], column: str) -> None:
    def fate(step: MapStep) -> frozenset[str]:
        return frozenset(cell.state for cell in step.worst(column))

    for _, group in itertools.groupby(steps, fate):
        alike = list(group)
        if cells := [cell for step in alike for cell in step.worst(column)]:
            alike[0].spans[column] = MapSpan(cells, len(alike))
        else:
            for step in alike:
                step.spans[column] = None
