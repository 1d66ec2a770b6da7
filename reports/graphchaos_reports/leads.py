"""How a finding opens, in the terminal and in every report: a plain sentence, then the code."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from graphchaos_reports.folder import Record
from graphchaos_reports.remarks import fault_kind
from graphchaos_reports.words import clip, listed, plural, short_path

_HARMS = {
    "no_duplicate_effects": "{who} repeated a side effect on {service}",
    "no_lost_effects": "a side effect of {who} on {service} never happened, and no error said so",
    "no_changed_effects": "{who} sent {service} something other than it should have",
}
_MOST_SENTENCE_CHARS = 160
_MOST_KINDS = 3


def sentence(finding: Record, *trials: Record) -> str:
    """What happened, and to whom, after the kinds of fault that these trials had."""
    when = after(trials)
    if finding["check"] in _HARMS and finding["service"]:
        who = finding["node"] or "the agent"
        return f"{when}, {_HARMS[finding['check']].format(who=who, service=finding['service'])}."
    what = clip(finding["message"].partition("\n")[0].rstrip("."), _MOST_SENTENCE_CHARS)
    return f"{when}, {what}{'' if what.endswith('…') else '.'}"


def trigger(trial: Record) -> str:
    """The kind of its faults that fired. Empty if none did."""
    fired = [fault for fault in trial["faults"] if fault.get("fired", 1)]
    return fault_kind(fired) if fired else ""


def after(trials: Iterable[Record]) -> str:
    kinds = [kind for kind, _ in Counter(map(trigger, trials)).most_common()]
    if "" in kinds:
        return "With no fault at all"
    if others := kinds[_MOST_KINDS:]:
        kinds[_MOST_KINDS:] = [plural(len(others), "other fault")]
    return f"After {listed(kinds, 'or')}"


def says_it_all(finding: Record, trial: Record) -> bool:
    return finding["message"].rstrip(".") in sentence(finding, trial)


@dataclass
class Line:
    number: int | None  # None where lines are left out.
    text: str
    marked: bool = False


@dataclass
class Code:
    place: str
    lines: list[Line]

    @property
    def text(self) -> str:
        width = max((len(str(line.number or "")) for line in self.lines), default=0)
        return "\n".join(
            f"{'>' if line.marked else ' '} {line.number or '':>{width}} | {line.text}".rstrip()
            for line in self.lines
        )


def code(finding: Record, excerpts: Iterable[Record]) -> Code | None:
    """From the saved run alone. One from before excerpts were saved has only the place."""
    if not (source := finding.get("blame") or finding["source"]):
        return None
    saved = next((each for each in excerpts if each["source"] == source), None)
    if saved is None:
        return Code(short_path(source), [])
    return Code(saved["place"], list(_lines(saved)))


def _lines(excerpt: Record) -> Iterator[Line]:
    previous = None
    for number, text in excerpt["lines"]:
        if previous and number > previous + 1:
            yield Line(None, "    …")
        yield Line(previous := number, text, number in excerpt["marked"])
