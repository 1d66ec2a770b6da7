"""Figures in words, and text that is fit to write."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

NOT_OBSERVED = "not observed"
# What XML forbids, what UTF-8 cannot encode, and what would reorder the text around it.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def clip(text: object, most: int = 1000) -> str:
    whole = str(text)
    return whole if len(whole) <= most else whole[: most - 1] + "…"


def clip_middle(text: str, most: int) -> str:
    """For output and tracebacks, whose end matters as much as their start."""
    if len(text) <= most:
        return text
    half = most // 2
    return f"{text[:half]}\n… {len(text) - 2 * half:,} characters left out …\n{text[-half:]}"


def number(value: float | None) -> str:
    return NOT_OBSERVED if value is None else f"{value:,.0f}"


def seconds(value: float | None) -> str:
    if value is None:
        return NOT_OBSERVED
    if value < 0.9995:
        return f"{value * 1000:.1f} ms" if 0 < value < 0.00995 else f"{value * 1000:.0f} ms"
    return f"{value:.3g} s" if value < 100 else f"{value:,.0f} s"


def plural(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}" + ("" if count == 1 else "s")


def listed(items: Sequence[str], conjunction: str) -> str:
    """Such as `a, b and c`."""
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}" if items[1:] else "".join(items)


def ordinal(count: int) -> str:
    endings = {} if 11 <= count % 100 <= 13 else {1: "st", 2: "nd", 3: "rd"}
    return f"{count:,}{endings.get(count % 10, 'th')}"


def short_path(path: str | os.PathLike[str]) -> str:
    """Relative to the working directory, if it is inside it."""
    return os.fspath(path).removeprefix(os.getcwd().rstrip(os.sep) + os.sep)


def repeats_left_out(count: int) -> str:
    return (
        f"We left out {plural(count, 'trial')} that would repeat those of an earlier scenario. "
        "--exhaustive runs them."
    )
