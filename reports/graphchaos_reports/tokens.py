"""Tokens by model, and tokens wasted by mode."""

from __future__ import annotations

from collections import defaultdict

from graphchaos_reports import drawing
from graphchaos_reports.charts import Chart
from graphchaos_reports.drawing import Bar
from graphchaos_reports.folder import Record, SavedRun
from graphchaos_reports.tables import total
from graphchaos_reports.words import NOT_OBSERVED, number

_MOST_MODELS = 8


def token_charts(run: SavedRun) -> list[Chart]:
    by_model: dict[str, list[Record]] = defaultdict(list)
    by_mode: dict[str, list[Record]] = {mode: [] for mode in run.modes}
    for trial in run.trials:
        for model, use in (trial["tokens"] or {}).items():
            by_model[model].append(use)
            by_mode[trial["durability"]].append(use)
    return [_by_model(by_model), _wasted(by_mode)] if by_model else []


def _count(uses: list[Record], *keys: str) -> float | None:
    return total(use[key] for use in uses for key in keys)


def _money(uses: list[Record], key: str) -> str:
    """In the currency of the scenario's prices. Empty without any."""
    cost = _count(uses, key)
    if cost is None:
        return ""
    partly = "≥ " if any(use[key] is None for use in uses) else ""
    return partly + (f"{cost:,.2f}" if cost >= 1 else f"{cost:.6f}".rstrip("0").rstrip("."))


def _with_cost(text: str, money: str) -> str:
    return f"{text}, cost {money}" if money else text


def _by_model(by_model: dict[str, list[Record]]) -> Chart:
    title, groups, rows = "Tokens by model", [], []
    spent = {model: _count(uses, "input", "output") or 0 for model, uses in by_model.items()}
    for model in sorted(spent, key=lambda model: -spent[model]):
        uses = by_model[model]
        money = _money(uses, "cost")
        groups.append((model, [Bar(spent[model], _with_cost(number(spent[model]), money))]))
        counts = (number(_count(uses, key)) for key in ("input", "output", "wasted"))
        rows.append([model, *counts, money or "not priced"])
    svg = drawing.bars(title, groups[:_MOST_MODELS])
    note = "Input and output, summed over all trials. Cost is in the currency of the prices."
    return Chart(title, note, svg, ["model", "input", "output", "wasted", "cost"], rows)


def _wasted(by_mode: dict[str, list[Record]]) -> Chart:
    title, groups, rows = "Wasted tokens", [], []
    for mode, uses in by_mode.items():
        wasted, spent = _count(uses, "wasted"), _count(uses, "input", "output")
        money = _money(uses, "wasted_cost")
        text = _with_cost(f"{number(wasted)} of {number(spent)}", money) if uses else NOT_OBSERVED
        groups.append((mode, [Bar(wasted, text, "warn")]))
        cost = money or ("not priced" if uses else NOT_OBSERVED)
        rows.append([mode, number(spent), number(wasted), cost])
    note = "Paid for, and then asked for again by a retry or a replay."
    headings = ["mode", "spent", "wasted", "cost of the waste"]
    return Chart(title, note, drawing.bars(title, groups), headings, rows)
