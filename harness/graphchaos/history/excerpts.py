"""How much of a body a history keeps."""

from __future__ import annotations

from graphchaos.formats import limits

# Kept until redaction, so that a secret which straddles the limit is still recognised.
_MARGIN = 500


def excerpt(body: bytes) -> str:
    return body[: limits.SAVED_BODY_CHARS + _MARGIN].decode(errors="replace")
