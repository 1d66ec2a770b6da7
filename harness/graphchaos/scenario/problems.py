"""Puts what is wrong with a scenario into words, with its file and line."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from pydantic_core import ErrorDetails

from graphchaos.common.errors import UsageError
from graphchaos.formats.values import Invalid, suggest
from graphchaos.history.redact import REDACTED, Redactor, secrets_in
from graphchaos.history.secret_names import is_secret_field, is_secret_setting
from graphchaos.scenario.document import Document

_MOST_PROBLEMS = 10
_LONGEST_LINE = 600


@contextmanager
def reported(document: Document, *at: str | int) -> Iterator[None]:
    """For work on the paths that the key at `at` names."""
    try:
        yield
    except (ValueError, OSError, RuntimeError) as problem:
        below = problem.at if isinstance(problem, Invalid) else ()
        raise usage_error(document, [Invalid(str(problem), *at, *below)]) from None


def from_pydantic(error: ErrorDetails) -> Invalid:
    kind, at, context = error["type"], error["loc"], error.get("ctx", {})
    cause = context.get("error")
    if isinstance(cause, ValueError):
        return Invalid(str(cause), *at, *getattr(cause, "at", ()))
    if kind == "literal_error":
        choices = re.findall(r"'([^']*)'", context["expected"])
        return Invalid(
            f"'{error['input']}' is not valid here. {suggest(error['input'], choices)}", *at
        )
    if kind == "missing":
        return Invalid(f"'{at[-1]}' is missing", *at)
    if kind == "extra_forbidden":
        return Invalid(f"unknown key '{at[-1]}'", *at)
    mapping = kind in ("model_type", "dict_type", "model_attributes_type")
    message = "should be a mapping of keys" if mapping else error["msg"].removeprefix("Input ")
    return Invalid(f"{message}, not {_shown(error['input'], at):.60}", *at)


def _shown(value: object, at: tuple[str | int, ...]) -> str:
    """Redacted before it is cut, since half of a secret would not be recognised."""
    names = [str(key) for key in at]
    is_setting = bool({"env", "headers"} & set(names))
    if any(map(is_secret_setting if is_setting else is_secret_field, names[-1:])):
        return REDACTED
    return repr(Redactor().data(value, "env" if is_setting else ""))


def usage_error(document: Document, problems: Iterable[Invalid]) -> UsageError:
    lines = []
    secrets = secrets_in({key: value for key, value in document.data.items() if key != "services"})
    redactor = Redactor([*secrets, *map(str.lower, secrets)])  # A choice is quoted in lower case.
    for problem in itertools.islice(problems, _MOST_PROBLEMS):
        keys, place = document.locate(problem.at)
        path = ".".join(map(str, keys if place else problem.at))
        cause = redactor.text(str(problem).strip())[:_LONGEST_LINE]
        lines.append(": ".join(filter(None, (str(place or "scenario"), path[:200], cause))))
    return UsageError("\n".join(dict.fromkeys(lines)))
