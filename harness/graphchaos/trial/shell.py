"""Turns a `run` string into a script for /bin/sh, in which each `${…}` is one piece of text."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable

from graphchaos.scenario import variables

# Without this the shell dies at SIGTERM, and takes with it a server that is still draining.
_OUTLIVE_THE_SERVER = "trap 'exit 143' TERM; "
_VALUE = r"\0\d+\0"
_TOKEN = re.compile(rf"{_VALUE}|\$\(|.", re.DOTALL)


def shell_script(run: str, lookup: Callable[[str], str]) -> tuple[str, dict[str, str]]:
    """The script, and the variables that carry its values so that none is read as syntax."""
    values: dict[str, str] = {}

    def stand_in(name: str) -> str:
        value = lookup(name)
        # A plain word is right in every context. But `ps` shows the script, so not a secret.
        if shlex.quote(value) == value and not name.startswith(("env.", "checkpointer.")):
            return value
        values[f"GRAPHCHAOS_{len(values)}"] = value
        return f"\0{len(values) - 1}\0"

    return _OUTLIVE_THE_SERVER + _with_variables(variables.expand(run, stand_in)), values


def _with_variables(script: str) -> str:
    pieces = []
    opened: list[str] = []  # Quotes, brackets and comments that have not ended yet.
    escaped, previous = False, " "
    for token in _TOKEN.findall(script):
        inside = opened[-1] if opened else ""
        if re.fullmatch(_VALUE, token):
            name = f"GRAPHCHAOS_{token[1:-1]}"
            # The second form is one word both within double quotes and outside them.
            token = f"'\"${name}\"'" if inside == "'" else f'${{{name}+"${name}"}}'
        elif escaped:
            pass
        elif token == {"'": "'", '"': '"', "(": ")", "#": "\n"}.get(inside):
            opened.pop()
        elif inside in ("", "(", '"') and token == "$(":
            opened.append("(")
        elif inside in ("", "(") and (token in "'\"(" or (token == "#" and previous.isspace())):
            opened.append(token)
        escaped = token == "\\" and not escaped and inside not in ("'", "#")
        previous = token
        pieces.append(token)
    return "".join(pieces)
