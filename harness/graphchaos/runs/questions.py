"""Writes answers down: our guesses in a run folder, and the user's in their `chaos.yaml`."""

from __future__ import annotations

import io
import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from ruamel.yaml import YAML

from graphchaos.formats.results import Answer, Run
from graphchaos.judging.answers import matches
from graphchaos.scenario import Scenario

MEANINGS: dict[Answer, str] = {
    "once": "it must happen exactly once",
    "keyed": "the service honours the idempotency key that the agent sends",
    "repeatable": "it must happen, and again does no harm",
    "harmless": "it may be repeated or lost",
}


def ready_file(run: Run) -> Iterator[str]:
    """With the answers that were given already, so that it can take the place of their file."""
    given = {s: a for each in run.scenarios for s, a in (each.keys or {}).get("assume", {}).items()}
    yield "# Our guesses. Check each one, and copy them into chaos.yaml in your project's root.\n"
    yield from (f"#   {answer}: {meaning}\n" for answer, meaning in MEANINGS.items())
    yield "assume:\n"
    for subject, answer in (given | {q.subject: q.guess for q in run.questions or ()}).items():
        yield f"  {json.dumps(subject)}: {answer}\n"


def save_answers(file: Path, answers: Mapping[str, Answer]) -> None:
    """The file keeps its other keys and its comments."""
    yaml, text = YAML(), io.StringIO()
    yaml.preserve_quotes, yaml.width = True, 4096
    keys = yaml.load(file) if file.exists() else None
    if keys is None:
        text.write(file.read_text().rstrip() + "\n" if file.exists() else "")
        keys = {}
    keys["assume"] = keys.get("assume") or {}
    keys["assume"].update(answers)
    yaml.dump(keys, text)
    file.write_text(text.getvalue(), encoding="utf-8")


def unused_answers(scenarios: Iterable[Scenario], subjects: set[str]) -> Iterator[str]:
    for pattern in dict.fromkeys(each for scenario in scenarios for each in scenario.assume):
        if not any(matches(pattern, subject) for subject in subjects):
            yield f"`assume` has '{pattern}', which matches nothing that the agent did in this run."
