"""A crash map in the user's terms: their nodes and effects, and each window of harm as one span."""

from __future__ import annotations

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from graphchaos_reports.folder import Record
from graphchaos_reports.words import clip, ordinal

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
    harms: list[str]  # What was harmed, such as `create charge on payments`.
    trial: str | None  # The one that ran.
    inferred: bool
    other_mode: str | None = None  # The mode of the trial that ran, if it is not the cell's.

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


@dataclass
class MapSpan:
    """Successive steps that fared alike in one column."""

    cells: list[MapCell]  # Only those in its state.
    steps: int = 1

    @property
    def examples(self) -> list[MapCell]:
        """Cells that between them show all its harms, each with a timeline of what it says."""
        chosen: list[MapCell] = []
        for cell in sorted(self.cells, key=_best_example_first):
            if not chosen or set(cell.harms).difference(*(each.harms for each in chosen)):
                chosen.append(cell)
        return chosen

    @property
    def extent(self) -> str:
        first, last = self.cells[0].point, self.cells[-1].point
        return f"from {first} to {last}" if self.cells[1:] else f"at {first}"


def _best_example_first(cell: MapCell) -> tuple[int, bool, bool, bool]:
    return -len(cell.harms), bool(cell.other_mode), cell.inferred, ":applied" not in cell.point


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
    lost_replies: list[MapPoint]  # Each is a request, with a cell for each mode.

    @property
    def modes(self) -> dict[str, int]:
        """How many columns each mode has."""
        return Counter(column.partition(" ")[0] for column in self.columns)

    @property
    def points(self) -> list[MapPoint]:
        return [point for step in self.steps for point in step.points]

    @property
    def cells(self) -> list[MapCell]:
        return [cell for point in self.points for cell in point.cells.values()]

    @property
    def examples(self) -> list[MapCell]:
        """The cells that show before the single points are opened."""
        spans = (span for step in self.steps for span in step.spans.values() if span)
        replies = (cell for request in self.lost_replies for cell in request.cells.values())
        return [*(cell for span in spans for cell in span.examples), *replies]

    @property
    def legend(self) -> list[MapCell]:
        """One cell of each state."""
        cells = sorted([*self.cells, *self.examples], key=_rank)
        return list({cell.state: cell for cell in cells}.values())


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
        cells = _cells(f"{name}-{number}", point, row, columns, trials, effects)
        steps[-1].points.append(MapPoint(point, cells))
    for column in columns:
        _join(steps, column)
    replies = []
    for number, row in enumerate(sorted(exploration.get("lost_replies", ()), key=effects.place)):
        request = effects.of_request(row["service"], row["nth"])
        cells = _cells(f"{name}-reply{number}", request or "", row, row["cells"], trials, effects)
        # A read whose reply was lost is worth a row only if that did harm.
        if request or any(cell.is_harm for cell in cells.values()):
            label = request or f"the {ordinal(row['nth'])} request to {row['service']}"
            replies.append(MapPoint(label, cells))
    return CrashMap(columns, steps, replies)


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
            if name.endswith((":received", ":applied")) and point.get("request") is not None:
                self.at[name, seen[name]] = by_request[point["request"]]

    def of_request(self, service: str, nth: int) -> str | None:
        operations = self.at.get((f"{service}:received", nth))
        return _on(operations, service) if operations else None

    def place(self, row: Record) -> int:
        """Of a lost reply's request, in the order of the run."""
        points, received = list(self.at), (f"{row['service']}:received", row["nth"])
        return points.index(received) if received in self.at else len(points)

    def harmed_by(self, finding: Record) -> str:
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


def _cells(
    id: str,
    point: str,
    row: Record,
    columns: Iterable[str],
    trials: Mapping[str, Record],
    effects: _Effects,
) -> dict[str, MapCell]:
    cells = {}
    for index, column in enumerate(columns):
        if saved := row["cells"].get(column):
            trial = trials.get(saved["trial"], {})
            ran = trial.get("same_as") or saved["trial"]
            mode = trials.get(ran, {}).get("durability")
            cells[column] = MapCell(
                f"{id}-{index}",
                point,
                saved["state"],
                [] if saved["state"] == "stuck" else _harms(trial.get("findings") or [], effects),
                ran,
                inferred=ran != saved["trial"] or "implied" in saved,
                other_mode=None if mode == column.partition(" ")[0] else mode,
            )
    return cells


def _harms(findings: list[Record], effects: _Effects) -> list[str]:
    # A count or a state that is wrong follows from what a node did to a service.
    roots = [each for each in findings if each["service"]] or findings
    harms = dict.fromkeys(map(effects.harmed_by, roots))
    return [harm for harm in harms if not any(each.endswith(f" on {harm}") for each in harms)]


def _join(steps: list[MapStep], column: str) -> None:
    def fate(step: MapStep) -> tuple[set[str], set[str]]:
        cells = step.worst(column)
        return {cell.state for cell in cells}, {harm for cell in cells for harm in cell.harms}

    for _, group in itertools.groupby(steps, fate):
        alike = list(group)
        if cells := [cell for step in alike for cell in step.worst(column)]:
            alike[0].spans[column] = MapSpan(cells, len(alike))
        else:
            for step in alike:
                step.spans[column] = None
