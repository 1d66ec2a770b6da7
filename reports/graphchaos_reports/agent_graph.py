"""The agent's graph, laid out from top to bottom, with the nodes that findings name."""

from __future__ import annotations

import json
from collections import defaultdict
from dataclasses import dataclass, field

from graphchaos_reports.folder import Record, SavedRun
from graphchaos_reports.overview import CauseCard
from graphchaos_reports.words import clip

_MOST_NODES = 60
_MOST_EDGES = 300
_HEIGHT = 28
_ROW = 54
_GAP = 14
_MARGIN = 44  # For edges that go round.
_TERMINALS = {"__start__": "start", "__end__": "end"}


@dataclass
class Box:
    name: str
    label: str
    kind: str  # plain, terminal, unsafe or known
    width: float
    x: float = 0.0  # Of its middle.
    y: float = 0.0  # Of its top.


@dataclass
class AgentGraph:
    scenarios: list[str] = field(default_factory=list)
    causes: list[CauseCard] = field(default_factory=list)  # Those that name a node.
    boxes: list[Box] = field(default_factory=list)  # Empty if it is too large to draw.
    edges: list[tuple[str, bool]] = field(default_factory=list)  # An SVG path, and if conditional.
    width: float = 0.0
    height: float = 0.0


def agent_graphs(run: SavedRun, causes: list[CauseCard], most: int) -> tuple[list[AgentGraph], int]:
    """Scenarios with the same graph and unsafe nodes share one. Also counts those left out."""
    blamed = defaultdict(list)
    for cause in causes:
        if cause.finding["node"]:
            blamed[cause.trial["scenario"]].append(cause)
    graphs: dict[str, tuple[Record, AgentGraph]] = {}
    for scenario in (each for each in run.results["scenarios"] if each["graph"]):
        own = blamed[scenario["name"]]
        key = json.dumps([scenario["graph"], sorted({cause.finding["node"] for cause in own})])
        _, graph = graphs.setdefault(key, (scenario["graph"], AgentGraph()))
        graph.scenarios.append(scenario["name"])
        graph.causes += own
    shown = sorted(graphs.values(), key=lambda pair: not pair[1].causes)[:most]
    for shape, graph in shown:
        if 0 < len(shape["nodes"]) <= _MOST_NODES and len(shape["edges"]) <= _MOST_EDGES:
            _lay_out(shape, graph)
    return [graph for _, graph in shown], len(graphs) - len(shown)


def _box(name: str, causes: list[CauseCard]) -> Box:
    # A finding inside a subgraph names outer/inner, and only outer is drawn.
    own = [c.finding for c in causes if f"{c.finding['node']}/".startswith(f"{name}/")]
    label, kind = clip(name, 24), "plain"
    if name in _TERMINALS:
        label, kind = _TERMINALS[name], "terminal"
    elif own:
        known = all(finding["known"] for finding in own)
        label, kind = (f"≈ {label}", "known") if known else (f"✕ {label}", "unsafe")
    return Box(name, label, kind, width=20 + 7.8 * len(label))


def _ranks(nodes: list[str], edges: list[tuple[str, str]]) -> dict[str, int]:
    """The longest path to each node, leaving out the edges that close a loop."""
    seen: set[str] = set()
    finished: list[str] = []

    def visit(node: str) -> None:
        if node not in seen:
            seen.add(node)
            for target in (target for source, target in edges if source == node):
                visit(target)
            finished.append(node)

    for node in nodes:
        visit(node)
    order = {node: index for index, node in enumerate(reversed(finished))}
    ranks = dict.fromkeys(nodes, 0)
    for source, target in sorted(edges, key=lambda edge: order[edge[0]]):
        if order[source] < order[target]:
            ranks[target] = max(ranks[target], ranks[source] + 1)
    return ranks


def _lay_out(shape: Record, graph: AgentGraph) -> None:
    boxes = {name: _box(name, graph.causes) for name in shape["nodes"]}
    edges = [edge for edge in shape["edges"] if edge[0] in boxes and edge[1] in boxes]
    rows = defaultdict(list)
    for name, rank in _ranks(list(boxes), [(edge[0], edge[1]) for edge in edges]).items():
        rows[rank].append(boxes[name])
    widths = {rank: sum(box.width + _GAP for box in row) - _GAP for rank, row in rows.items()}
    graph.width = max(widths.values()) + 2 * _MARGIN
    graph.height = max(rows) * _ROW + _HEIGHT + 4
    for rank, row in rows.items():
        left = (graph.width - widths[rank]) / 2
        for box in row:
            box.x, box.y = round(left + box.width / 2, 1), rank * _ROW + 2
            left += box.width + _GAP
    graph.boxes = list(boxes.values())
    graph.edges = [(_path(boxes[a], boxes[b], graph), conditional) for a, b, conditional in edges]


def _path(source: Box, target: Box, graph: AgentGraph) -> str:
    if target.y - source.y == _ROW:
        return f"M{source.x:g} {source.y + _HEIGHT:g}L{target.x:g} {target.y - 1:g}"
    # Round the rows in between: on the right going down, and on the left going back.
    side = 1 if target.y > source.y else -1
    top, bottom = sorted((source.y, target.y))
    passed = [box for box in graph.boxes if top <= box.y <= bottom]
    out = side * (max(side * box.x + box.width / 2 for box in passed) + _MARGIN - 4)
    x1, x2 = (box.x + side * box.width / 2 for box in (source, target))
    y1, y2 = source.y + _HEIGHT / 2 + 5 * side, target.y + _HEIGHT / 2 - 5 * side
    if source is target:
        y1, y2 = y2, y1
    return f"M{x1:g} {y1:g}C{out:g} {y1:g} {out:g} {y2:g} {x2 + side:g} {y2:g}"
