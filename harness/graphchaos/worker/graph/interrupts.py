"""Watches which answer each call of `interrupt` is given."""

from __future__ import annotations

import functools
from typing import Any

from langgraph.errors import GraphInterrupt

from graphchaos.history.events import AnswerRead
from graphchaos.history.json_data import plain
from graphchaos.worker.base import patches
from graphchaos.worker.base.context import CURRENT, call_site
from graphchaos.worker.state import WorkerState


def install(worker: WorkerState) -> None:
    real = patches.original("langgraph.types:interrupt")

    @functools.wraps(real)
    def interrupt(value: Any, *args: Any, **kwargs: Any) -> Any:
        if (task := CURRENT.get()) is None:
            return real(value, *args, **kwargs)
        task.questions += 1
        try:
            answer = real(value, *args, **kwargs)
        except GraphInterrupt as raised:
            worker.answers.note(task, raised, is_its_own=True)
            raise
        number, source = worker.answers.number_of(value, answer), call_site()
        worker.channel.record(
            AnswerRead(node=task.name, question=plain(value), answer=number, source=source)
        )
        return answer

    patches.patch("langgraph.types:interrupt", interrupt)
