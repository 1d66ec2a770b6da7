"""How a state that is too large is cut, and how a check can tell that it was."""

from __future__ import annotations

import hashlib
import re
from typing import Any

from graphchaos.formats.paths import dig

MARK_CHARS = 64  # Room enough for a mark, so text no longer than this gains nothing by a cut.
_MARK = re.compile(r"<cut short: [0-9a-f]{16}>$")
_LAST_WORD = re.compile(r"\S{1,500}$")


def cut(text: str, keep: int = 0) -> str:
    """Its start and a digest of the whole, so that texts which differed still differ."""
    digest = hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]
    # Half of a secret would not be recognised, and so not redacted.
    near = max(keep - 500, 0)
    return f"{text[:near]}{_LAST_WORD.sub('', text[near:keep])}<cut short: {digest}>"


def holds_a_cut(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(holds_a_cut, (*value, *value.values())))
    if isinstance(value, list):
        return any(map(holds_a_cut, value))
    return isinstance(value, str) and bool(_MARK.search(value[-MARK_CHARS:]))


def is_cut_at(state: Any, path: str) -> bool:
    """Whether the value at `path` is not all there: it, a part of it or what held it was cut."""
    parts = path.split(".")
    holders = [state, *(dig(state, ".".join(parts[:end])) for end in range(1, len(parts)))]
    return holds_a_cut([dig(state, path), *(h for h in holders if isinstance(h, str))])
