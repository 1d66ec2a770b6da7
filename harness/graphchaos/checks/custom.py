"""The user's own checks."""

from __future__ import annotations

import asyncio
import inspect
import threading
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future

from graphchaos.common.user_files import loaded
from graphchaos.evidence import Evidence, ObservedTrial
from graphchaos.formats.results import Finding
from graphchaos.formats.values import Invalid, Many
from graphchaos.plugin.checks import check, for_each

_TIMEOUT_S = 30.0


def _anchored(references: list[str], anchor: Callable[[str], str]) -> list[str]:
    anchored = list(map(anchor, references))
    if not all(reference.rpartition(":")[0].endswith(".py") for reference in anchored):
        raise Invalid("a custom check is file.py:function")
    return anchored


@check(setting=Many[str], anchored=_anchored, slow=True)
def custom(evidence: Evidence, references: list[str]) -> Iterator[Finding]:
    """None of these functions, each a `file.py:function`, raises `AssertionError`.

    No evidence: it raises anything else, returns `False`, or takes 30 s.
    """
    return for_each(references, lambda reference: _one(evidence, reference))


def _one(evidence: Evidence, reference: str) -> Iterator[Finding]:
    file, _, name = reference.rpartition(":")
    error = _call(file, name, ObservedTrial(evidence))
    if isinstance(error, AssertionError):
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if frame.filename == file]
        yield evidence.finding(
            f"{name}: {str(error) or (own or frames)[-1].line}",
            expected=f"{name} raises no AssertionError",
            source=f"{file}:{own[-1].lineno}" if own else None,
        )
    elif error:
        raise RuntimeError(f"{name}: {type(error).__name__}: {error}")


def _call(file: str, name: str, trial: ObservedTrial) -> BaseException | None:
    """On a thread of its own, so that a check which hangs or exits cannot take the run with it."""
    outcome: Future[None] = Future()

    def run() -> None:
        try:
            if not __debug__:
                raise RuntimeError("Python runs with -O, which removes assert statements")
            with loaded(file) as module:
                if not hasattr(module, name):
                    raise LookupError(f"{file} has no such function")
                result = getattr(module, name)(trial)
                result = asyncio.run(result) if inspect.iscoroutine(result) else result
            if result is False or inspect.isgenerator(result) or inspect.isasyncgen(result):
                raise TypeError("a check fails by raising AssertionError, not by what it returns")
        except BaseException as error:
            outcome.set_exception(error)
        else:
            outcome.set_result(None)

    threading.Thread(target=run, daemon=True).start()
    try:
        return outcome.exception(_TIMEOUT_S)
    except TimeoutError:
        return TimeoutError(f"no result after {_TIMEOUT_S:.0f} s")
