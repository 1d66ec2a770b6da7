"""Chooses the answer to each interrupt."""

from __future__ import annotations

import copy
import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

from graphchaos.formats.protocol import Job, Questions
from graphchaos.history.events import Answered, Doubt, Interrupted
from graphchaos.history.json_data import plain
from graphchaos.worker.base.channel import Channel
from graphchaos.worker.base.context import Task


class UnansweredInterrupt(Exception):
    pass


class QuestionListener(Protocol):
    on_question: Callable[[str, Any], object]
    on_answer: Callable[[str, Any], Any]


class Answers:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self.askers: dict[str, str] = {}  # Interrupt id → the innermost node that raised it.
        self.questions = Questions()
        self._script: list[dict[str, Any]] = []
        self._by_node: dict[str, Any] = {}

    def take_from(self, job: Job) -> None:
        self.askers.update(job.askers)
        self.questions, self._script, self._by_node = job.questions, job.answer_script, job.answers

    def note(self, task: Task, raised: BaseException, *, is_its_own: bool = False) -> None:
        """An interrupt passes up through each task that its own task runs inside."""
        place = f"{self._channel.turn} {task.key} {task.questions}"
        for each in raised.args[0] if raised.args else ():
            is_new = is_its_own and self.questions.places.get(each.id) != place
            if is_new or each.id not in self.askers:
                self.askers[each.id], self.questions.places[each.id] = task.name, place
                self._channel.record(Interrupted(node=task.name, id=each.id, place=place))

    def to(self, interrupt: Any, probes: Sequence[QuestionListener]) -> Any:
        node, payload = self.askers.get(interrupt.id, "?"), interrupt.value
        for probe in probes:
            probe.on_question(node, payload)
        parts = node.split("/")
        names = ["/".join(parts[start:]) for start in range(len(parts))]
        place = self.questions.places.get(interrupt.id, interrupt.id)
        name = next((name for name in names if name in self._by_node), None)
        if (entry := self._entry(place, names, payload)) is not None:
            self.questions.entries[place], stated = entry, self._script[entry]["answer"]
        elif name is not None:
            stated = self._by_node[name]
        else:
            raise self._unanswered(node, payload)
        answer = for_each_action(payload, copy.deepcopy(stated))
        number = self.number_of(payload, answer)
        given = Answered(
            node=node, question=plain(payload), answer=number, place=place, entry=entry
        )
        self._channel.record(given, flush=True)
        for probe in probes:
            answer = probe.on_answer(name or node, answer)
        return answer

    def _entry(self, place: str, names: list[str], payload: Any) -> int | None:
        """The one that this question had before a restart, else the first that is unused."""
        fitting, used = list(self._fitting(names, payload)), self.questions.entries
        if used.get(place) in fitting:
            return used[place]
        return next((entry for entry in fitting if entry not in used.values()), None)

    def _fitting(self, names: list[str], payload: Any) -> Iterator[int]:
        text = (
            payload if isinstance(payload, str) else json.dumps(plain(payload), ensure_ascii=False)
        )
        for number, entry in enumerate(self._script):
            if entry["node"] in (None, *names) and (entry["when"] or "") in text:
                yield number

    def number_of(self, payload: Any, answer: Any) -> int | None:
        stated = [*(entry["answer"] for entry in self._script), *self._by_node.values()]
        given = plain(answer)
        same = (
            n for n, each in enumerate(stated) if plain(for_each_action(payload, each)) == given
        )
        return next(same, None)

    def _unanswered(self, node: str, payload: Any) -> UnansweredInterrupt:
        add = f"has no answer. Add: answers: {{{node}: YOUR_ANSWER}}"
        if self._script:
            add = f"has no answer left. Add to answer_script: {{node: {node}, answer: YOUR_ANSWER}}"
        message = f"{node} called interrupt({plain(payload)!r:.200}) and the scenario {add}"
        self._channel.record(Doubt(reason="unanswered_interrupt", message=message, subject=node))
        return UnansweredInterrupt(f"no answer for {node}")


def for_each_action(payload: Any, answer: Any) -> Any:
    """LangChain's approval middleware wants as many decisions as the model made calls."""
    match payload, answer:
        case {"action_requests": [*actions], "review_configs": _}, {"decisions": [decision]}:
            return answer | {"decisions": [decision] * len(actions)}
    return answer
