"""summary.md, short enough for a CI job's summary or a pull request."""

from __future__ import annotations

import html
import re
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from graphchaos_reports import leads, overview, remarks
from graphchaos_reports.folder import Record, SavedRun
from graphchaos_reports.words import clip_middle, plural, printable

T = TypeVar("T")
_MOST_ITEMS = 20
_MOST_ROWS = 100
# Markup, and what GitHub would turn into a link, a mention, an emoji or a formula.
_MARKUP = re.compile(
    r"[\\`*\[\]|~#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//|[\w+-]+:)|(?<=www)\.", re.IGNORECASE
)


def document(run: SavedRun) -> str:
    causes = overview.causes(run)
    blocks = [f"## graphchaos: {_text(overview.headline(run))}", overview.tally(run)]
    blocks += _some(overview.problems(run), lambda text: f"**Problem:** {_text(text)}")
    blocks += _some(run.results["warnings"], lambda text: f"**Warning:** {_text(text)}")
    blocks += _comparison(run)
    blocks += _modes(run)
    blocks += _some(
        [cause for cause in causes if not cause.finding["known"]], lambda cause: _cause(cause, run)
    )
    blocks += _some(overview.reasons(run), _reason)
    blocks += _some([cause for cause in causes if cause.finding["known"]], _known)
    blocks += _some([each for each in run.results["explorations"] if each["untried"]], _untried)
    for tally in remarks.tallies(run.trials):
        blocks += _list(tally.title, tally.lines)
    if tested := run.results.get("tested"):
        blocks += _list("Tested", tested)
    if guesses := run.results.get("guesses"):
        blocks += _list("Guessed, since no scenario was given", guesses)
    if unreached := remarks.unreached(run.results["scenarios"]):
        blocks += _list("Not reached by any trial", unreached)
    return "\n\n".join(blocks) + "\n"


def comparison_document(comparison: Record) -> str:
    """For a comparison by itself, which has no run folder."""
    title = f"## graphchaos: {_text(comparison['verdict'].upper())} against the baseline"
    return "\n\n".join([title, *_changes(comparison)]) + "\n"


def _text(text: object) -> str:
    line = printable(" ".join(clip_middle(str(text), 1000).split()))
    return html.escape(_MARKUP.sub(r"\\\g<0>", line), quote=False)


def _code(text: str, language: str = "sh") -> str:
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def _some(items: Sequence[T], show: Callable[[T], str]) -> list[str]:
    return [*map(show, items[:_MOST_ITEMS]), *_more(len(items) - _MOST_ITEMS)]


def _list(title: str, lines: Sequence[str]) -> list[str]:
    items = "\n".join(_some(lines, lambda line: f"- {_text(line)}"))
    return [f"**{title}**", *filter(None, [items])]


def _more(count: int) -> list[str]:
    return [f"… and {count:,} more, in report.html."] if count > 0 else []


def _table(headings: Sequence[str], rows: Sequence[Iterable[str]]) -> list[str]:
    lines = [map(_text, headings), ["---"] * len(headings), *rows[:_MOST_ROWS]]
    table = "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
    return [table, *_more(len(rows) - _MOST_ROWS)] if rows else []


def _modes(run: SavedRun) -> list[str]:
    def cell(result: overview.ModeResult | None) -> str:
        if result is None:
            return "not run"
        word = f"**{result.word}**" if result.state in ("fail", "inconclusive") else result.word
        return word + (f" ({_text(result.notes)})" if result.notes else "")

    rows = [
        [_text(scenario), *(cell(results.get(mode)) for mode in run.modes)]
        for scenario, results in overview.mode_results(run).items()
    ]
    return _table(["scenario", *run.modes], rows)


def _comparison(run: SavedRun) -> list[str]:
    if not run.comparison:
        return []
    alone = f"On its own, this run's verdict is {_text(run.results['verdict'])}."
    against, *changes = _changes(run.comparison)
    return [f"{against} {alone}", *changes]


def _changes(comparison: Record) -> list[str]:
    rows = [
        map(_text, (each.kind, each.scenario, each.mode, each.message, len(each.trials)))
        for each in overview.changes(comparison)
    ]
    table = _table(["change", "scenario", "mode", "what", "trials"], rows)
    return [f"Compared with {_text(comparison['against'])}.", *(table or ["Nothing changed."])]


def _cause(cause: overview.CauseCard, run: SavedRun) -> str:
    lines = [("summary", cause.summary)] if cause.summary else []
    lines += [("faults", cause.trial["label"]), *overview.finding_lines(cause.finding)[:20]]
    lines += cause.kinds
    lines += [("flaky", "a second run did not fail this way")] if cause.flaky else []
    code = leads.code(cause.finding, run.excerpts)
    parts = [
        f"### {_text(cause.finding['check'])} in {_text(cause.where)}",
        _text(cause.sentence),
        *([_code(code.text, "text")] if code and code.lines else []),
        "\n".join(f"- **{label}:** {_text(text)}" for label, text in lines),
    ]
    return "\n\n".join(parts + ([_code(cause.replay)] if cause.replay else []))


def _reason(reason: overview.Reason) -> str:
    kind = "Skipped" if reason.trial["verdict"] == "skipped" else "Inconclusive"
    return f"**{kind}** in {_text(reason.where)}: {_text(reason.text)}"


def _known(cause: overview.CauseCard) -> str:
    return f"**Known failure** in {_text(cause.where)}: {_text(cause.finding['message'])}"


def _untried(exploration: Record) -> str:
    left = f"{len(exploration['untried']):,} of {plural(exploration['planned'], 'trial')}"
    return f"**Not covered** in {_text(exploration['scenario'])}: {left}"
