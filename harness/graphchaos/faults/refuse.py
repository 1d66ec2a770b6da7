"""A person says no to an approval."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, Literal

from pydantic import Field

from graphchaos.common import hints
from graphchaos.faults.refusal_shapes import refusal_of
from graphchaos.formats.values import Invalid, Positive
from graphchaos.history import events
from graphchaos.history.log import History
from graphchaos.plugin.faults import Fault
from graphchaos.plugin.probes import Probe
from graphchaos.plugin.services import ScenarioView
from graphchaos.plugin.strategies import Addition, Survey, strategy


class Refuse(Fault):
    """An approval is refused, once. Only `refusal_holds` and `valid_conversation` judge the trial,
    besides what `expect` states.
    """

    type: Literal["refuse"]
    node: str | None = Field(None, description="For a graph: the node that asks. Default: any.")
    nth: Positive = Field(1, description="For a graph: which of that node's stops.")
    turn: Positive | None = Field(None, description="For an entry: the input that approves.")
    answer: Any = Field(False, description="The refusal. For an entry, the whole input.")

    told_as = "the person refuses the approval"
    judged_by: ClassVar[tuple[str, ...]] = ("refusal_holds", "valid_conversation")

    def label(self) -> str:
        """An answer may hold a secret."""
        return Fault.label(self.model_copy(update={"answer": False}))

    def problems(self, scenario: ScenarioView) -> Iterable[Invalid]:
        if scenario.graph is None and not (self.turn and isinstance(self.answer, dict)):
            yield Invalid("an entry needs the `turn` to change, and its input as `answer`", "type")
        elif scenario.graph and self.turn:
            yield Invalid("for a graph, give `node` and `nth` in place of `turn`", "turn")

    def input_for(self, turn: int, input: Any) -> Any:
        return self.answer if turn == self.turn else input

    def probe(self) -> Probe | None:
        install = "graphchaos.worker.probes.refusal:install"
        return None if self.turn else Probe(install, (self.node, self.nth, self.answer))

    def why_unfired(self, history: History) -> str:
        return f"{self.node or 'the graph'} did not stop to ask that often."


@strategy(heals=True)
def refuse(survey: Survey) -> Iterator[Addition]:
    """Each approval that an effect follows is refused, in the shape that it offers."""
    if survey.is_first_mode and not survey.scenario.faults:
        yield from _in_a_graph(survey) if survey.scenario.graph else _in_an_entry(survey)


def _in_a_graph(survey: Survey) -> Iterator[Addition]:
    history, scenario = survey.history, survey.scenario
    stated = [*(entry.answer for entry in scenario.answer_script), *scenario.answers.values()]
    stops, tried = _stops(history), set()
    for index, (given, *others) in enumerate(stops):
        until = stops[index + 1][0].t if stops[index + 1 :] else float("inf")
        reads = (r for r in history.of(events.AnswerRead) if r.t > given.t and r.node == given.node)
        read = next((each for each in reads if each.question == given.question), None)
        asked = f"{given.node} {json.dumps(given.question)}"
        # Where several nodes ask at once, nobody can tell whose yes an effect follows.
        is_alone = all(each.node == given.node for each in others)
        if given.answer is None or not read or not is_alone or not hints.asks_for_approval(asked):
            continue
        answer = refusal_of(stated[given.answer], given.question, [read.source], _files(survey))
        if answer is None or not _has_effects(history, read, until):
            continue
        if (place := (given.node, read.source, _next_sender(history, read))) not in tried:
            tried.add(place)
            nth = sum(stop[0].node == given.node for stop in stops[: index + 1])
            at = next(a for a in reversed(survey.arrivals) if a.point.t <= given.t)
            yield Addition(Refuse(type="refuse", node=given.node, nth=nth, answer=answer), at)


def _in_an_entry(survey: Survey) -> Iterator[Addition]:
    """The app may weigh the decision before it resumes the graph, so the input is what changes."""
    history, waits = survey.history, survey.history.of(events.GraphWaits)
    runs = history.of(events.GraphRun)
    goes_on = {r.turn: r for r in runs if r.how != "input" and any(w.turn < r.turn for w in waits)}
    for turn, run in goes_on.items():
        input, reads = survey.scenario.turns[turn - 1], history.of(events.AnswerRead)
        read = next((each for each in reads if each.turn == turn), None)
        question, lines = (read.question, [run.source, read.source]) if read else ("", [run.source])
        answer = refusal_of(input, question, lines, _files(survey))
        at = next((each for each in survey.arrivals if each.point.turn == turn), None)
        is_approval = hints.asks_for_approval(json.dumps([input, question]))
        if at and answer and is_approval and _has_effects(history, run, float("inf")):
            yield Addition(Refuse(type="refuse", turn=turn, answer=answer), at)


def _stops(history: History) -> list[list[events.Answered]]:
    """The answers that were given together."""
    stops: list[list[events.Answered]] = [[]]
    for event in history:
        if isinstance(event, events.Answered):
            stops[-1].append(event)
        elif isinstance(event, events.NodeStarted) and stops[-1]:
            stops.append([])
    return list(filter(None, stops))


def _has_effects(history: History, since: events.Event, until: float) -> bool:
    return any(since.t < e.t < until and e.turn == since.turn for e in history.of(events.Effect))


def _next_sender(history: History, since: events.Event) -> str | None:
    """One line may ask about every tool."""
    acted = {effect.request for effect in history.of(events.Effect)}
    sent = (r for r in history.of(events.Request) if r.t > since.t and r.id in acted)
    return next((request.source for request in sent), None)


def _files(survey: Survey) -> set[str]:
    sources = {start.source for start in survey.history.of(events.NodeStarted)}
    return {source.rpartition(":")[0] for source in sources if source}
