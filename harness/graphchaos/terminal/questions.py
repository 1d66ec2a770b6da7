"""Prints a run's questions, and on a terminal asks them."""

from __future__ import annotations

from pathlib import Path
from typing import cast

from rich.console import Console
from rich.prompt import Prompt

from graphchaos.formats.results import Answer, Question, Run
from graphchaos.runs.questions import MEANINGS
from graphchaos.scenario.project import PROJECT_FILE
from graphchaos.terminal.text import short_path, styled

_SKIP = "skip"


def _print(out: Console, question: Question) -> None:
    where = f" at {short_path(question.source)}" if question.source else ""
    out.print(styled(f"\nQUESTION  {question.subject}", "bold yellow"), soft_wrap=True)
    out.print(styled(f"  It {question.happened}{where}. Does that do harm?"), soft_wrap=True)


def print_questions(out: Console, run: Run, folder: Path) -> None:
    for question in run.questions or ():
        _print(out, question)
        out.print(
            styled(f"  Our guess is `{question.guess}`: {MEANINGS[question.guess]}."),
            soft_wrap=True,
        )
    if run.questions:
        is_a_check = run.command == "verify"
        again = "run `chaos verify`" if is_a_check else f"`chaos report {folder}` judges this run"
        advice = (
            f"\nCheck the guesses in {folder / PROJECT_FILE}, and copy them into {PROJECT_FILE} in "
            f"your project's root. Then {again} again."
        )
        out.print(styled(advice), soft_wrap=True)


def ask(out: Console, questions: list[Question]) -> dict[str, Answer]:
    """There is no default, since a pass must not rest on a guess that nobody has read."""
    answers: dict[str, Answer] = {}
    for question in questions:
        _print(out, question)
        for answer, meaning in MEANINGS.items():
            guess = " (our guess)" if answer == question.guess else ""
            out.print(styled(f"  {answer:<11}{meaning}{guess}"), soft_wrap=True)
        try:
            typed = Prompt.ask("  Answer", console=out, choices=[*MEANINGS, _SKIP])
        except (EOFError, KeyboardInterrupt):
            break
        if typed != _SKIP:
            answers[question.subject] = cast(Answer, typed)
    return answers
