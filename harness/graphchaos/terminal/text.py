"""The console, and the rule that users' text stays text."""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

# Control characters, bidirectional overrides, and what cannot be encoded.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# CI runners take such a line as a command.
_RUNNER_COMMAND = re.compile(r"^(\s*):(?=:)|#(?=#(?:vso)?\[)", re.MULTILINE)
_WIDTH_WITHOUT_TERMINAL = 120


def printable(text: object) -> str:
    escaped = _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), str(text))
    return _RUNNER_COMMAND.sub(r"\g<0> ", escaped)


def styled(text: object, style: str = "") -> Text:
    from rich.text import Text

    return Text(printable(text), style)


def console(*, stderr: bool = False) -> Console:
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    plain = not stream.isatty()
    return Console(
        stderr=stderr,
        markup=False,
        highlight=False,
        emoji=False,
        color_system=None if os.environ.get("NO_COLOR") else "auto",
        width=_WIDTH_WITHOUT_TERMINAL if plain else None,
    )


def short_path(path: str | Path) -> str:
    """Relative to the working directory, if it is inside it."""
    return str(path).removeprefix(os.getcwd().rstrip(os.sep) + os.sep)
