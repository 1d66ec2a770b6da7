"""Just enough SQL to split a script, and to see which statements may write.

It decides only where the agent can be stopped. What was written is read from the tables.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

_TOKEN = re.compile(
    r"""(?P<blank>\s+|--[^\n]*)
    |(?P<comment>/\*)
    |(?P<value>[eE]'(?:[^'\\]++|\\.|'')*+'?|'(?:[^']++|'')*+'?
        |(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?:(?P=tag)|\Z)|\d[\w.]*)
    |"(?P<quoted>(?:[^"]++|"")*+)"?
    |(?P<word>[^\W\d][\w$]*|\$\d+|.)""",
    re.VERBOSE | re.DOTALL,
)
_COMMENT_EDGE = re.compile(r"/\*|\*/")
_BEYOND_THE_DATABASE = re.compile(
    r"\b(?:(?:create|alter|drop)\s+(?:database|role|user(?!\s+mapping)|group|tablespace|system"
    r"|subscription)|(?:drop|reassign)\s+owned)\b",
    re.IGNORECASE,
)
_BEFORE_A_TABLE = {("insert", "into"), ("merge", "into"), ("delete", "from")}
_NOT_AN_UPDATE = ("for", "do", "key", "then")  # FOR UPDATE, DO UPDATE and so on.
_QUERIES = ("select", "with", "values", "explain", "insert", "update", "delete", "merge", "(")
VALUE = "?"
ANY_TABLE = ""


@dataclass(frozen=True)
class Statement:
    text: str
    start: int
    words: tuple[str, ...]  # Folded as the server folds them, with `?` for each value.

    @property
    def verb(self) -> str:
        return self.words[0]

    @property
    def without_values(self) -> str:
        return re.sub(r" ?\. ?| (?=[,)])|(?<=\() ", lambda m: m[0].strip(), " ".join(self.words))

    @property
    def notifies(self) -> bool:
        is_called = self.verb in _QUERIES and ("pg_notify", "(") in self._pairs()
        return self.verb == "notify" or is_called

    @property
    def copies_in(self) -> bool:
        return self.verb == "copy" and ("from", "stdin") in self._pairs()

    @property
    def reaches_beyond_the_database(self) -> bool:
        """Roles and the like belong to the whole server. A body of code is searched too."""
        has_code = self.verb == "do" or {"function", "procedure"} & set(self.words[:4])
        if self.verb in ("grant", "revoke") and (
            "on" not in self.words or "database" in self.words
        ):
            return True
        if has_code and _BEYOND_THE_DATABASE.search(self.text):
            return True
        return bool(_BEYOND_THE_DATABASE.match(" ".join(self.words[:3])))

    def targets(self, routines: frozenset[str]) -> set[str]:
        """The tables that it may write to. `routines` are the functions that may write to any."""
        words, verb = self.words, self.verb
        if verb in ("call", "do", "execute", "truncate") or words[:2] == ("drop", "table"):
            return {ANY_TABLE}
        if self.notifies:
            return {ANY_TABLE}
        if verb == "copy" and words[1:2] != ("(",):
            return {self._name_at(1)} if "from" in words else set()
        if verb == "create":
            is_filled = "table" in words[:3] and ("as", "select") in self._pairs()
            return {ANY_TABLE} if is_filled else set()
        found: set[str] = set()
        for at, pair in enumerate(self._pairs() if verb in (*_QUERIES, "copy") else ()):
            if pair in _BEFORE_A_TABLE:
                found.add(self._name_at(at + 2))
            elif pair[0] == "update" and (at == 0 or words[at - 1] not in _NOT_AN_UPDATE):
                found.add(self._name_at(at + 1))
            elif (pair[0] in routines and pair[1] == "(") or (verb, pair[0]) == ("select", "into"):
                found.add(ANY_TABLE)
        return found

    def _pairs(self) -> Iterator[tuple[str, str]]:
        return zip(self.words, self.words[1:], strict=False)

    def _name_at(self, at: int) -> str:
        words = self.words[at : at + 6]
        words = words[1:] if words[:1] == ("only",) else words
        if words[1:2] == (".",):
            return "".join(words[2:3] if words[0] == "public" else words[:3])
        return "".join(words[:1])


def next_statement(script: str, at: int = 0) -> tuple[Statement | None, int]:
    """The first statement from there, and where the next may begin."""
    words: list[str] = []
    start = depth = 0
    while token := _TOKEN.match(script, at):
        at, word = token.end(), token["word"] and token["word"].lower()
        if token["comment"]:
            at = _end_of_comment(script, at)
        elif word == ";" and depth <= 0:
            if words:
                break
        elif not token["blank"]:
            start = start if words else token.start()
            # The body of BEGIN ATOMIC has semicolons of its own, and ends as a CASE does.
            opens = word == "(" or (word == "atomic" and words[-1:] == ["begin"])
            is_definition = words[:1] == ["create"]
            depth += opens or (is_definition and word == "case")
            depth -= word == ")" or (is_definition and word == "end")
            words.append(word or (VALUE if token["value"] else token["quoted"].replace('""', '"')))
    return Statement(script[start:at], start, tuple(words)) if words else None, at


def statements(script: str) -> list[Statement]:
    found, (statement, at) = [], next_statement(script)
    while statement:
        found.append(statement)
        statement, at = next_statement(script, at)
    return found


def _end_of_comment(script: str, at: int) -> int:
    depth = 1
    for edge in _COMMENT_EDGE.finditer(script, at):
        depth += 1 if edge[0] == "/*" else -1
        if not depth:
            return edge.end()
    return len(script)
