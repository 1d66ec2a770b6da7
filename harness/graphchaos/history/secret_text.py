"""Finds the secrets in a piece of text, by the name before them or by their own shape.

The text may be JSON, a repr, a form, XML or prose, escaped or cut short, so none of it is parsed.
Each step looks at a bounded stretch or moves past all that it read, which keeps the time linear.
"""

from __future__ import annotations

import functools
import re
import string
from collections.abc import Iterator
from typing import NamedTuple

from graphchaos.history.secret_names import DESCRIPTIONS, STEMS, is_count, is_secret_field

MASK = "\ue000"  # Stands for each character of a marker, in text that was redacted before.
SCHEME = re.compile(r"(?:(?:Bearer|Basic|Token|Bot|ApiKey|Key) +(?=\S))?", re.IGNORECASE)
# What follows "password is" or "token:" in a message, or in the name of a point.
ORDINARY = re.compile(
    r"none|null|nil|true|false|yes|no|not|now|an?|the|too|in|on|for|to|also|still|only|being|ok|"
    r"(?:in|un)?(?:valid|correct|available|set|known|defined|authorized|used|changed)|wrong|bad|"
    r"missing|empty|blank|weak|short|long|stale|needed|required|optional|mandatory|expired|"
    r"revoked|rejected|refused|denied|failed|accepted|provided|malformed|updated|stored|reset|"
    r"sent|field|string|str|int|start|end|before|after|received|applied|effect|\*+|\.+|…",
    re.IGNORECASE,
)


class Span(NamedTuple):
    start: int
    end: int
    sure: bool = True  # False for a plain word, which elsewhere is ordinary text.
    in_path: bool = False  # A service may have handed it out as an id.


_Found = tuple[list[Span], int]  # And where to read on.

_STEM = re.compile("|".join(stem.replace("=", "(?==)") for stem in STEMS))
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_NAME_CHARS = string.ascii_letters + string.digits + "_-"
_NAME_END = re.compile(r"[A-Za-z0-9_-]{0,40}")
_QUOTE = r"""\\{0,15}["']"""
_NEW_LINE = r"(?:\r?\n|\\{1,4}r\\{1,4}n)"
_SEPARATOR = re.compile(
    rf"""
      {_QUOTE}(?:;[^\r\n]{{0,200}}?)?(?:{_NEW_LINE}Content-[^\r\n\\]{{0,200}}){{0,4}}
        (?P<part>{_NEW_LINE}{{2}})
    | {_QUOTE},?\s{{0,40}}(?:{_QUOTE})?value(?:{_QUOTE})?\ ?(?P<entry>[:=])\ ?
    | {_QUOTE}(?P<element>>)
    | {_QUOTE}(?P<pair>,)\ ?(?=b?{_QUOTE})
    | {_QUOTE}\]?\s{{0,40}}(?P<member>=>|[:=])\s{{0,200}}
    | (?:\]|%5D)?(?:\[[\w-]{{0,40}}\]|%5B[\w-]{{0,40}}?%5D|\.value|\.\d{{1,4}}){{0,8}}
        (?P<equals>=(?!=)|\ {{1,40}}=\ {{1,40}})
    | \ ?(?P<colon>:)[ \t]{{0,40}}
    | \ (?P<verb>is|was):?\ (?!\ )
    | (?P<space>\ )(?![-\ ])
    """,
    re.VERBOSE,
)
_OPENING_QUOTE = re.compile(rf"[bru]?({_QUOTE})")
_OPENING_BRACKET = re.compile(r"[\[{(]|[A-Za-z_][\w.]{0,40}\(")
_STRING_STOP = re.compile(r"""\\+["']?|["'\n]""")
_NESTED_PART = re.compile(
    rf"(?P<quote>{_QUOTE})|(?P<open>[\[{{(])|(?P<close>[\]}})])|(?P<stop>\n(?![\s\]}})\"']))"
    r"""|(?P<word>[^\s"'\\\[\]{}(),:=]+)"""
)
_KEY_END = re.compile(r" ?[:=(]")
_BARE = re.compile(r"""(?:[^\s"'\\<&;,]|[&;,](?![\w%.\[\]-]{1,60}[=:]|[\s"'\\]|$))*""")
_NUMBER = re.compile(r"-?[0-9][0-9.]*")
_LINE = re.compile(r"""[^\r\n"'\\]*""")
_PART_END = re.compile(rf"{_NEW_LINE}--|\Z")
_BLOCK_LINE = re.compile(r"""\r?\n(?: {0,80}- | {1,80})(?:([\w-]{1,40}):(?: |$))?(.*)""", re.M)
_TAG_START = re.compile(r"<(?:[\w-]{1,20}:)?\Z")
_TAG_END = re.compile(r"(?:\s[^<>]{0,300})?(?<!/)>")
_TEXT_NODE = re.compile(r"<!\[CDATA\[(.*?)(?:\]\]>|\Z)|<[^>]*>?|([^<\s](?:[^<]*[^<\s])?)", re.S)
_LONGEST_ELEMENT = 8000

_SHAPE_HINTS = (
    *("sk-", "k_live_", "k_test_", "whsec_", "SG.", "ghp_", "gho_", "ghs_", "ghu_", "ghr_"),
    *("github_pat_", "glpat-", "xox", "xapp-", "lsv2_", "tvly-", "pplx-", "ya29.", "hf_", "gsk_"),
    *("npm_", "AKIA", "ASIA", "AIza", "eyJ", "PRIVATE KEY", "earer ", "Basic "),
)
_SHAPE = re.compile(
    r"""
      PRIVATE\ KEY(?:\ BLOCK)?-----(?P<pem>(?:[\w+/=\s\\:,%]|-(?!----))+)
    | (?:(?<![A-Za-z0-9])|(?<=%[0-9A-F]{2})|(?<=\\[nrt]))
      (?: (?:[Bb]earer|Basic)\ (?P<bearer>[-\w.~+/=]{8,})
        | (?P<jwt>eyJ[\w-]{8,}(?:\.[\w-]+){0,4})
        | (?P<key>
            (?:sk-|[sr]k_(?:live|test)_|whsec_|SG\.|gh[posur]_|github_pat_|glpat-|xox[abprs]-
              |xapp-|lsv2_|tvly-|pplx-|ya29\.)[-\w.]{7,}[-\w]
          | (?:hf|gsk|npm)_[A-Za-z0-9]{20,} | A[KS]IA[A-Z0-9]{16} | AIza[\w-]{20,}
          )
      )
    """,
    re.VERBOSE,
)
_LONGEST_REMEMBERED = 4096
_URL_PASSWORD = re.compile(r"""://[^\s/:@]{0,200}:([^\s/"']{1,400})@""")
_URL_PATH = re.compile(r"""https?://[^\s/"'<>]+(/[^\s"'<>?#\\]*)""")
_LONG_WORD = re.compile(r"(?<![\w-])[A-Za-z0-9_-]{20,}")
_CHARACTER_RUNS = re.compile(r"[A-Z][a-z]+|[a-z]+|[A-Z]+|[0-9]+")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
# The rest of a line, up to the next `name:` or `name=`, or the end of the string that holds it.
_MORE_WORDS = re.compile(r"""(?:,? +(?![\w.-]{1,60} ?[=:])[^\s"\\;<]+){1,24}""")


def find_secrets(text: str) -> list[Span]:
    # A search meets the same texts in each of its trials.
    return list((_find_again if len(text) <= _LONGEST_REMEMBERED else _find)(text))


def _find(text: str) -> list[Span]:
    spans = [*_named(text), *_shaped(text)]
    return [span for span in spans if text[span.start : span.end].strip(MASK)]


_find_again = functools.lru_cache(1024)(_find)


def in_path(text: str, start: int = 0, end: int | None = None) -> Iterator[Span]:
    """The long random segments of a URL's path, such as a bot's token or a webhook's."""
    for word in _LONG_WORD.finditer(text, start, len(text) if end is None else end):
        if _is_random(word[0]):
            yield Span(*word.span(), in_path=True)


def _is_random(word: str) -> bool:
    """Its kinds of character alternate, as those of a slug or a date do not."""
    longest = max(re.split("[-_]", word), key=len)
    if _UUID.search(word) or len(longest) < 12:
        return False
    runs = _CHARACTER_RUNS.findall(word)
    return len(runs) >= 6 and sum(map(len, runs)) / len(runs) < 3.9


def _shaped(text: str) -> Iterator[Span]:
    for match in _URL_PATH.finditer(text) if "://" in text else ():
        yield from in_path(text, *match.span(1))
    for match in _URL_PASSWORD.finditer(text) if "@" in text else ():
        yield Span(*match.span(1), sure=not _is_word(match[1]))
    for match in _SHAPE.finditer(text) if any(hint in text for hint in _SHAPE_HINTS) else ():
        kind = match.lastgroup or ""
        is_prose = kind == "bearer" and _is_word(match[kind].rstrip(".").replace("-", ""))
        is_other_base64 = kind == "jwt" and "." not in match[kind] and match.end() < len(text)
        if not is_prose and not is_other_base64:
            yield Span(*match.span(kind))


def _is_word(text: str) -> bool:
    return text.isalpha() and text[1:].islower() and len(text) < 20


def _named(text: str) -> Iterator[Span]:
    lower = text.lower()
    if len(lower) != len(text):
        lower = text.translate(_LOWER)
    position = 0
    has_source = '  File "' in text
    while stem := _STEM.search(lower, position):
        lead = text[max(stem.start() - 60, 0) : stem.start()]
        start = stem.start() - len(lead) + len(lead.rstrip(_NAME_CHARS))
        # Not the tail of an escape before the name, as in %5Bpwd or \npwd.
        start += {"%": 2, "\\": 1}.get(text[start - 1 : start], 0) if start < stem.start() else 0
        position = _end_of(_NAME_END, text, stem.end())
        name, before = text[start:position], text[max(start - 24, 0) : start]
        in_query = name.lower() in ("key", "sig", "appid") and before.endswith(("?", "&"))
        if in_query or is_secret_field(name):
            in_source = has_source and _is_source_line(text, start)
            spans, position = _Value(text, name, in_source).after(position, before)
            yield from spans


def _end_of(pattern: re.Pattern[str], text: str, at: int) -> int:
    match = pattern.match(text, at)
    return match.end() if match else at


def _is_source_line(text: str, at: int) -> bool:
    """In a traceback's code, a bare word is a variable and not its value."""
    line = text.rfind("\n", max(at - 400, 0), at)
    return line >= 0 and text.startswith("    ", line + 1)


class _Value:
    """Reads what stands under one secret name."""

    def __init__(self, text: str, name: str, in_source: bool) -> None:
        self._text, self._name, self._in_source = text, name, in_source

    def after(self, at: int, before: str) -> _Found:
        text = self._text
        if _TAG_START.search(before) and (tag := _TAG_END.match(text, at)):
            return self._element(tag.end(), self._name)
        if not (separator := _SEPARATOR.match(text, at)):
            return [], at
        kind, start = separator.lastgroup or "", separator.end()
        is_flag = self._name.startswith("--")
        is_tight = kind == "colon" and text[start - 1] == ":"
        if (
            (kind == "space" and not (is_flag or _OPENING_QUOTE.match(text, start)))
            or (kind == "pair" and not (is_flag or before.rstrip("\\\"'b").endswith("(")))
            or (kind in ("part", "element") and not before.rstrip("\\\"'").endswith("name="))
            or (is_tight and before.endswith(":"))  # A part of a longer name: node:token:start.
        ):
            return [], at
        if kind == "part":
            end = next(_PART_END.finditer(text, start)).start()
            return self._span(start, end), end
        if kind == "element":
            return self._element(start, None)
        if quote := _OPENING_QUOTE.match(text, start):
            # The quote may close a string that ends with the name: "password: " + value.
            if kind != "member" and text[quote.end() : quote.end() + 1] in " ,)}]":
                return [], quote.end()
            end, resume = self._string_end(quote.end(), quote[1])
            return self._span(quote.end(), end), resume
        if _OPENING_BRACKET.match(text, start) and kind != "verb":
            return ([], start) if self._is_call(start) else self._nested(start)
        if kind == "colon" and text.startswith(("\n", "\r\n"), start):
            starts_line = not before.rpartition("\n")[2].strip()
            return self._block(start) if starts_line and not self._in_source else ([], start)
        return self._bare(start, "tight" if is_tight else kind)

    def _is_call(self, at: int) -> bool:
        return self._in_source and self._text[at] not in "[{("

    def _span(self, start: int, end: int, *, sure: bool = True) -> list[Span]:
        start = min(_end_of(SCHEME, self._text, start), end)
        value = self._text[start:end]
        return [Span(start, end, sure)] if value and not is_count(self._name, value) else []

    def _string_end(self, start: int, quote: str) -> tuple[int, int]:
        """Each level of escaping doubles the backslashes before a quote, and adds one."""
        escapes = len(quote) - 1
        for stop in _STRING_STOP.finditer(self._text, start):
            if stop[0] == "\n":
                return stop.start(), stop.start()
            if stop[0][-1] == quote[-1]:
                if (len(stop[0]) - 1) % (2 * escapes + 2) == escapes:
                    return stop.end() - len(quote), stop.end()
                if len(stop[0]) < len(quote):  # The string around this one has ended.
                    return stop.start(), stop.end()
        return len(self._text), len(self._text)

    def _nested(self, at: int) -> _Found:
        """The values in a list, a mapping or an object's repr, but not the keys."""
        text, depth, key = self._text, 0, ""
        spans: list[Span] = []
        while (part := _NESTED_PART.search(text, at)) and not part["stop"]:
            start, end, at = part.start(), part.end(), part.end()
            depth += bool(part["open"]) - bool(part["close"])
            if part["close"] and depth <= 0:
                return spans, at
            if part["quote"]:
                start, (end, at) = at, self._string_end(at, part["quote"])
            if part["open"] or part["close"]:
                continue
            if _KEY_END.match(text, at):
                key = text[start:end]
            elif key not in DESCRIPTIONS and (part["quote"] or self._is_literal(part[0])):
                spans += self._span(start, end, sure=not _is_word(part[0]))
        return spans, part.start() if part else len(text)

    def _is_literal(self, word: str) -> bool:
        return not self._in_source and len(word) > 1 and not ORDINARY.fullmatch(word)

    def _block(self, at: int) -> _Found:
        """The indented lines of YAML."""
        spans: list[Span] = []
        while line := _BLOCK_LINE.match(self._text, at):
            at = line.end()
            spans += [] if line[1] in DESCRIPTIONS else self._span(*line.span(2))
        return spans, at

    def _element(self, at: int, tag: str | None) -> _Found:
        text, limit = self._text, at + _LONGEST_ELEMENT
        end = text.find(f"{tag}>", at, limit) if tag else text.find("</", at, limit)
        if end < 0:  # Cut short, or a placeholder in prose: "give <token> here".
            if text[at : at + 1] == " ":
                return [], at
            end = min(limit, len(text))
        nodes = _TEXT_NODE.finditer(text, at, end)
        return [s for n in nodes if n.lastindex for s in self._span(*n.span(n.lastindex))], end

    def _bare(self, at: int, kind: str) -> _Found:
        text, name = self._text, self._name.lower()
        if kind == "member" and (number := _NUMBER.match(text, at)):
            return self._span(*number.span()), number.end()
        start = _end_of(SCHEME, text, at)
        is_header = kind == "colon" and name.endswith("cookie")
        resume = _end_of(_LINE if is_header else _BARE, text, start)
        value = text[start:resume].rstrip(".:)]}>")
        is_code = self._in_source and not value[:1].isdigit() and "-" not in value
        is_folder = name.endswith("pwd") and value.startswith("/")
        # "the token is fresh" is prose, but "the password is swordfish" is not.
        is_prose = kind in ("verb", "tight") and _is_word(value) and not re.search("pass|pwd", name)
        if is_code or is_folder or is_prose or MASK in value:
            return [], resume
        spans = []
        if not ORDINARY.fullmatch(value):
            spans = self._span(
                start, start + len(value), sure=kind == "equals" or not _is_word(value)
            )
        # A passphrase has several words. After "is", an ordinary word begins a sentence.
        has_words = re.search("pass|pwd|secret", name) and text[resume - 1 : resume] not in ";."
        if has_words and value and (spans or kind == "colon"):
            end = _end_of(_MORE_WORDS, text, resume)
            phrase = text[start:end].rstrip(".:,)]}>'")
            if end > resume and not all(map(ORDINARY.fullmatch, phrase.split())):
                return [*spans, *self._span(start, start + len(phrase))], end
        return spans, resume
