"""What the words of a route, a file or a table suggest. These are all the word lists that judge.

Words choose between a failure and a question, and suggest the answer. They never give a pass.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from graphchaos.formats.paths import leaves

UNDOING = "undoing"

_READING = frozenset(
    """search query lookup find list get fetch retrieve count embed embeddings rerank classify
    scrape extract validate calculate estimate preview token graphql""".split()  # noqa: SIM905
)
_CHANGING = frozenset(
    """add approve book cancel capture charge checkout comment create dispatch email escalate
    insert invite issue mail message mutation new notify order page pay payment post publish
    purchase refund register reply reserve save schedule send ship sms submit subscribe ticket
    transfer upload webhook withdraw""".split()  # noqa: SIM905
)
_DESTRUCTIVE = frozenset("add cancel create delete insert pay save send submit update".split())  # noqa: SIM905
_BEST_EFFORT = frozenset(
    """analytics attempts cache debug heartbeat lock metric metrics retries spans stats telemetry
    trace traces""".split()  # noqa: SIM905
)
_UNDOING = re.compile("refund|cancel|void|revers|revoke|rollback|undo")
_KEY = re.compile(r"(?i)[\w-]*idempoten[\w-]*|paypal-request-id|client_?(request_?)?token|dedup\w+")
_OWN_ID = re.compile(
    r"(.* )?((event|message|msg|delivery|update|request|notification|webhook) (id|sid|uuid)"
    r"|delivery|idempotency key)|id"
)


_MOST_STATUS_WORDS = 3
_FAILED = frozenset("abort aborted error errored fail failed failure unavailable".split())  # noqa: SIM905
_PEOPLE = frozenset("account client customer email patient phone tenant user username".split())  # noqa: SIM905
_CONVERSATIONS = frozenset("chat conversation session thread".split())  # noqa: SIM905
_ASKS_LEAVE = re.compile(
    r"(?i)approv|allow|confirm|authori[sz]|permi|proceed|go ahead|accept|review|consent"
    r"|\by(es)?/no?\b"
)
# Each word for yes, and the refusal that usually goes with it.
REFUSALS = {
    "y": "n",
    "yes": "no",
    "ok": "no",
    "true": "false",
    "allow": "deny",
    "accept": "reject",
    "approve": "reject",
    "approved": "rejected",
    "accepted": "rejected",
    "confirm": "cancel",
    "confirmed": "cancelled",
    "continue": "cancel",
    "proceed": "cancel",
}
NOES = ("reject", "rejected", "deny", "denied", "decline", "no", "n", "cancel", "abort", "ignore")


def words(text: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", text)]


def _steps(path: str) -> list[list[str]]:
    """The words of each segment that has any."""
    return list(filter(None, map(words, re.sub(r"\{\w*\}", "", path).split("/"))))


def _last_words(path: str) -> list[str]:
    return next(reversed(_steps(path)), [])


def sounds_like_a_read(path: str) -> bool:
    """Its verb may also stand before its object, as in /validate/order."""
    said, before = _last_words(path), next(reversed(_steps(path)[:-1]), [])
    verbs = said[:1] + said[-1:] + (before if len(before) == 1 else [])
    return bool(_READING.intersection(verbs)) and _DESTRUCTIVE.isdisjoint(said)


def sounds_best_effort(name: str) -> bool:
    """`name` is a route's path, a file's, a table or a key."""
    return name.endswith(".log") or not _BEST_EFFORT.isdisjoint(_last_words(name))


def guess_at_route(method: str, path: str) -> str | None:
    """`guessed` for a plain write, None for what HTTP calls safe, and otherwise `unsure`."""
    said = _last_words(path)
    if method in ("GET", "HEAD", "OPTIONS"):
        return "unsure" if _DESTRUCTIVE.intersection(said[:1]) else None
    if method in ("PUT", "DELETE"):
        return "guessed"
    is_plain = method == "POST" and not (sounds_like_a_read(path) or sounds_best_effort(path))
    return "guessed" if is_plain and _sounds_like_a_write(path) else "unsure"


def _sounds_like_a_write(path: str) -> bool:
    said = _last_words(path)
    is_plural = bool(said and re.search("[^siu]s$", said[-1])) and not path.endswith(("}", "*"))
    return is_plural or not _CHANGING.isdisjoint(said)


def likely_answer(method: str, name: str, guess: str) -> str:
    if any(map(_UNDOING.match, words(name))):
        return UNDOING
    if guess != "unsure":
        return "once"
    if sounds_best_effort(name) or (sounds_like_a_read(name) and "graphql" not in name):
        return "harmless"
    # A plain write is in doubt only where the agent looks before it makes one.
    return "repeatable" if method == "PATCH" or _sounds_like_a_write(name) else "once"


def offered_key(headers: Mapping[str, str], body: Any) -> Any:
    """Whether the service honours it is for the scenario or the user to say."""
    fields = {**(body if isinstance(body, dict) else {}), **headers}
    return next((value for name, value in fields.items() if _KEY.fullmatch(name) and value), None)


def has_its_own_id(input: Any) -> bool:
    """Whether a field or a header names this very input, and not its user or its thread."""
    names = (path.rpartition(".")[2] for path in leaves(input))
    return any(_OWN_ID.fullmatch(" ".join(words(name))) for name in names)


def sounds_like_a_status(path: str, value: Any) -> bool:
    """A flag, or a word for failure. An error's whole text may be taken for a result."""
    is_a_flag = value in (0, 1) and words(path.rpartition(".")[2])[:1] in (["is"], ["has"])
    said = words(value) if isinstance(value, str) else []
    is_a_word = len(said) <= _MOST_STATUS_WORDS and not _FAILED.isdisjoint(said)
    return isinstance(value, bool) or is_a_flag or is_a_word


def asks_for_approval(text: str) -> bool:
    return bool(_ASKS_LEAVE.search(text))


def names_a_person(key: str) -> bool:
    said = [word for word in words(key) if word not in ("x", "id", "uuid")]
    return bool(said) and said[-1] in _PEOPLE


def names_a_conversation(key: str) -> bool:
    return not _CONVERSATIONS.isdisjoint(words(key))


def names_an_id(key: str) -> bool:
    is_id = words(key)[-1:] in (["id"], ["uuid"], ["token"], ["session"])
    return is_id or names_a_person(key)


def names_a_piece_of_work(key: str, *, bare: bool) -> bool:
    """With `bare`, a name such as `order` counts too. It may as well be the whole record."""
    said = words(key)
    endings = ("id", "ref", "reference", *["order"] * bare)
    return bool(said) and said[-1] in endings and "call" not in said
