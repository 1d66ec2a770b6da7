"""A check is a setting under `expect`, and a pure function of a history."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypeVar

from graphchaos.formats.results import CellState, Finding, Question
from graphchaos.formats.values import Invalid
from graphchaos.history.events import Event, Request
from graphchaos.history.log import History
from graphchaos.plugin.services import ScenarioView

T = TypeVar("T")
Judge = Callable[[Any, Any], Iterable[Finding]]


class NoEvidence(Exception):
    """The history holds nothing that this check could have failed on."""


class Unproven(Exception):
    """What happened may be harm, so the trial is inconclusive whoever asked for the check."""


class Unanswered(Exception):
    """Whether harm was done depends on the answers to these questions."""

    def __init__(self, questions: Iterable[Question]) -> None:
        self.questions = list(questions)


class Evidence(Protocol):
    """What a check is handed."""

    @property
    def history(self) -> History: ...

    @property
    def baseline_history(self) -> History: ...

    @property
    def state(self) -> Any:
        """None if the last turn did not return."""

    def finding(
        self,
        message: str,
        *,
        expected: str,
        fix: str = "",
        proof: Iterable[Event | None] = (),
        about: Request | None = None,
    ) -> Finding: ...


@dataclass(frozen=True, eq=False)
class Check:
    name: str
    description: str
    judge: Judge
    setting: Any = bool  # Any type that pydantic can read.
    when_true: Any = True  # The setting that a plain `true` stands for.
    default: bool = False  # On unless the scenario turns it off.
    unprompted: bool = False  # A thorough search turns it on, so it must then spare sound agents.
    problems: Callable[[Any, ScenarioView], Iterable[Invalid]] = lambda *_: ()
    anchored: Callable[[Any, Callable[[str], str]], Any] = lambda setting, _: setting
    harm: str = ""  # What a finding comes to, given {who} and {service}.
    cell: CellState = "failed"  # How the crash map shows it.
    follows: bool = False  # Beside a finding that has a `harm`, it is the same bug.
    on_baseline: bool = False  # Also judges a baseline that only prepares other trials.
    invariant: bool = False  # It holds even where the caller left a turn unfinished.
    needs_evidence: bool = False  # Even where it is only on by default.
    # What it finds stands even if the harness got in the agent's way, as by refusing an address.
    beyond_doubt: bool = False
    counts: bool = False  # It counts what has happened, so it holds for a trial that we cut short.
    compares: bool = False  # With the baseline's values, so text from the clock may mislead it.
    slow: bool = False  # It is run off the event loop that other trials' gates share.
    quotes: bool = False  # Its setting holds values of the agent's, which may be secrets.
    states_effects: bool = False  # Its setting is the right number of effects, by service.
    # The finest difference between two kills that can change what it finds: the crash `states`
    # that they leave, the `tasks` that had run in that mode, or the `points` themselves.
    tells_apart: Literal["states", "tasks", "points"] = "points"


def check(**settings: Any) -> Callable[[Judge], Check]:
    """Makes a check of a function. Its name is the key, and its docstring the description."""

    def make(judge: Judge) -> Check:
        description = (inspect.getdoc(judge) or "").partition("\n")[0]
        return Check(judge.__name__, description, judge, **settings)

    return make


def for_each(items: Iterable[T], judge: Callable[[T], Iterable[Finding]]) -> Iterator[Finding]:
    """Judges every item, so that one with no evidence does not hide another's failure."""
    unproven: list[Exception] = []
    for item in items:
        try:
            yield from judge(item)
        except Exception as why:
            unproven.append(why)
    if unproven:
        raise min(unproven, key=lambda why: isinstance(why, NoEvidence))  # A crash comes first.
