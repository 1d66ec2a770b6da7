"""Stand-ins for a project's `.env`, which the sealed agent reads as empty.

A value is copied only where it plainly is no secret, since the scenario will be committed.
"""

from __future__ import annotations

import re
from pathlib import Path

from graphchaos.formats import limits
from graphchaos.formats.values import PLACEHOLDER
from graphchaos.history.redact import is_secret_setting

NO_SERVER = "no-server.invalid"
EXAMPLES = tuple(
    name.format(word)
    for word in ("example", "sample", "template")
    for name in (".env.{}", "env.{}", ".env-{}", "env-{}", "{}.env")
)
_FILES = (".env", *EXAMPLES)
_A_QUANTITY = re.compile(r"(?i)(^|_)(EXPIR\w*|TTL|MAX|MIN|LIMIT|LENGTH|SECONDS|MINUTES|DAYS)(_|$)")
# Quoted values are matched whole, so that a line of a private key is not taken for a name.
_ENTRY = re.compile(
    r"""^[ \t]*(?:export[ \t]+)?([A-Za-z_][A-Za-z0-9_]*)[ \t]*=(?!=)[ \t]*"""
    r"""(?:"((?:\\.|[^"\\])*)"|'([^']*)'|([^\n]*))""",
    re.MULTILINE | re.DOTALL,
)
OURS_TO_SET = re.compile(r"LANG(SMITH|CHAIN)_.*|OTEL_.*|.*_PROXY|PATH|HOME|PYTHON.*", re.I)
_PLAIN_VALUE = re.compile(r"yes|no|on|off|[0-9]{1,5}(\.[0-9]+)?", re.I)
_PLAIN_NAME = re.compile(r"(^|_)(MODEL|MODEL_NAME|PROVIDER|REGION|LEVEL|ENV|VERSION|HOST)$", re.I)
_URL = re.compile(r"(https?://)(?:[^/]*@)?([\w.-]+(?::[0-9]+)?)(?=[/?#]|$)(.*)", re.DOTALL)


def repository_of(root: Path) -> Path:
    """The root itself, if it is in none."""
    return next((each for each in (root, *root.parents) if (each / ".git").exists()), root)


def files_for(root: Path) -> list[Path]:
    """A repository with a `backend` folder often keeps them at its top, for Compose."""
    top = repository_of(root)
    folders = (each for each in (root, *root.parents) if each.is_relative_to(top))
    has_them = (each for each in folders if any((each / name).is_file() for name in _FILES))
    folder = next(has_them, root)
    return [folder / name for name in _FILES]


def stand_ins(files: list[Path]) -> dict[str, str]:
    """The first file decides that has a value we may copy. An example file holds no secret."""
    found: dict[str, str] = {}
    for file in filter(Path.is_file, files):
        with file.open(encoding="utf-8-sig", errors="replace") as opened:
            text = opened.read(limits.SCENARIO_BYTES)
        for name, double, single, bare in _ENTRY.findall(text):
            if not OURS_TO_SET.fullmatch(name) and (name.isupper() or name.islower()):
                value = double or single or bare.split(" #")[0].strip()
                if found.get(name, PLACEHOLDER) == PLACEHOLDER:
                    stand_in = _stand_in(name, value, is_an_example=file.name in EXAMPLES)
                    found[name] = stand_in or found.get(name, "")
    return found


def _stand_in(name: str, value: str, *, is_an_example: bool) -> str:
    if value.lower() in ("", "true", "false") or re.fullmatch(r"sqlite[+\w]*:///[\w./-]+", value):
        return value
    if url := _URL.fullmatch(value):
        # The host is what `hosts` needs. A path may be a webhook's secret.
        plain_path = re.fullmatch(r"(/(api|v[0-9]{1,2}|graphql))*/?", url[3])
        return url[1] + url[2] + (url[3] if plain_path else f"/{PLACEHOLDER}")
    if server := re.match(r"[a-z][a-z0-9+]*://", value):
        return server[0] + NO_SERVER  # Its scheme says what kind of server it is.
    if re.fullmatch(r"(?i)<?your[\w -]*>?", value):  # A blank, which the agent may know for one.
        return PLACEHOLDER
    # In an example, JWT_ALGORITHM is a setting and JWT_SECRET is not.
    said = f"API_{name.rpartition('_')[2]}" if is_an_example else name
    if is_secret_setting(said) or re.search(r"(^|_)(PIN|PW|CODE)($|_)", said, re.I):
        return value if _A_QUANTITY.search(name) and _PLAIN_VALUE.fullmatch(value) else PLACEHOLDER
    if _PLAIN_VALUE.fullmatch(value) or (is_an_example and "${" not in value):
        return value
    return value if _PLAIN_NAME.search(name) and re.fullmatch(r"[\w.:/-]+", value) else PLACEHOLDER
