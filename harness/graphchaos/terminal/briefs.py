"""Each bug in a few lines, and what `verify` found of it."""

from __future__ import annotations

from rich.console import Console
from rich.text import Text

from graphchaos.formats.results import Brief, Run
from graphchaos.history import words
from graphchaos.terminal.text import short_path, styled

_STATES = {"fixed": "green", "inconclusive": "yellow"}
_MOST_BRIEFS = 20


def shown_briefs(run: Run) -> list[Brief]:
    """Under a baseline, those that got worse. `verify` speaks of the earlier run's."""
    if run.comparison is None:
        return [] if run.command == "verify" else run.briefs
    worse = {change.trial for change in run.comparison.changes if change.kind == "worse"}
    return [brief for brief in run.briefs if worse.intersection(brief.trials)]


def _heading(out: Console, number: int, title: str, source: str | None, *more: Text) -> None:
    place = styled(f"  {short_path(source)}" if source else "", "cyan")
    out.print(Text.assemble(*more, styled(f"{number}. {title}", "bold"), place), soft_wrap=True)


def _line(out: Console, label: str, text: str, style: str = "") -> None:
    """Left to the terminal to wrap, so that paths and commands can be copied whole."""
    if text:
        line = Text.assemble(styled(f"   {label:<7}", "dim"), styled(text, style))
        out.print(line, soft_wrap=True)


def print_briefs(out: Console, run: Run) -> None:
    briefs = shown_briefs(run)
    for number, brief in enumerate(briefs[:_MOST_BRIEFS], 1):
        out.print()
        # Whoever wrote a scenario knows its checks by name.
        check = f" ({brief.check})" if run.command == "run" else ""
        _heading(out, number, brief.title + check, brief.source)
        if not brief.is_common:
            _line(out, "When", brief.when)
            seen = f" (it shows at {short_path(brief.seen_at)})" if brief.seen_at else ""
            _line(out, "Why", brief.why + seen)
        _line(out, "Fix", brief.fix, "green")
        if not brief.is_common:
            _line(out, "Modes", ", ".join(brief.modes))
            _line(out, "Replay", brief.replay or "", "cyan")
    if more := briefs[_MOST_BRIEFS:]:
        out.print(styled(f"\n… and {words.plural(len(more), 'more finding')}, in the report"))
    if run.comparison and (old := len(run.briefs) - len(briefs)):
        out.print(styled(f"\nThe baseline has {words.plural(old, 'finding')} of this run too."))


def print_verified(out: Console, run: Run) -> None:
    out.print()
    for number, each in enumerate(run.verified, 1):
        state = styled(f"{each.state.upper():<15}", f"bold {_STATES.get(each.state, 'red')}")
        _heading(out, number, each.title, each.source, state)
        if each.why:
            out.print(styled(" " * 18 + each.why), soft_wrap=True)
