"""Takes keys and passwords out of everything that we save or print."""

from __future__ import annotations

import dataclasses
import hmac
import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import unquote_plus

from graphchaos.formats import limits
from graphchaos.history import events
from graphchaos.history.secret_names import DESCRIPTIONS, is_count, is_secret_field
from graphchaos.history.secret_names import is_secret_setting as is_secret_setting
from graphchaos.history.secret_text import MASK, SCHEME, Span, find_secrets, in_path
from graphchaos.history.secret_values import SecretValues

REDACTED = "[redacted]"
_DIGEST_CHARS = 12
_MARKER = re.compile(r"\[redacted(?::[0-9a-f]+)?\]")
_KEYED = "k"  # Starts a request's digest once it is under the run's key. The gate's are all hex.
# The fields, of whichever event, that hold the user's text or data.
_FIELDS = frozenset(
    {"path", "query", "headers", "body", "operation", "identity", "state", "error", "traceback"}
    | {"entries", "carried", "output", "message", "label", "arguments", "question", "text"}
    | {"subject", "content", "replaces"}
)
_SETTINGS = ("headers", "env")  # Mappings whose keys are the names of settings.


def is_redacted(text: str) -> bool:
    return bool(_MARKER.search(text))


def without_digests(text: str) -> str:
    """For text that is compared between runs, which have different keys."""
    return _MARKER.sub(REDACTED, text)


def secrets_in(data: Any, name: str = "") -> set[str]:
    """The values that stand under a secret name in `data`, or have the shape of a key."""
    reading = _Redaction(SecretValues(), b"")
    reading.learn(data, name)
    return reading.learnt.values


class Hidden:
    """What redaction took out of one history, so that the judge can compare the true values.

    It lacks the secrets that the `Redactor` was given. Those are markers in every trial alike.
    """

    def __init__(
        self, originals: dict[str, Any] | None = None, learnt: Iterable[str] = (), key: bytes = b""
    ) -> None:
        self._originals = originals or {}
        self._key = key
        self.learnt = frozenset(learnt)  # The values that the history showed to be secrets.

    def __repr__(self) -> str:
        return "Hidden()"

    def knowing(self, secrets: Iterable[str]) -> Hidden:
        """Also reveals these given secrets, wherever one has a marker to itself."""
        forms = SecretValues(secrets if self._key else ()).every_form
        numbers = [int(form) for form in forms if re.fullmatch(r"-?[0-9]{1,99}", form)]
        values: list[str | int] = [*forms, *numbers]
        given = {_keyed_marker(self._key, value): value for value in values}
        return Hidden(given | self._originals, self.learnt, self._key)

    def reveal(self, data: Any) -> Any:
        """`data`, a part of that history, as it was. Compare the result, and never show it."""
        originals = self._originals
        if not originals:
            return data
        if isinstance(data, str):
            if data in originals:
                return originals[data]
            return _MARKER.sub(lambda marker: str(originals.get(marker[0], marker[0])), data)
        if isinstance(data, dict):
            return {self.reveal(key): self.reveal(item) for key, item in data.items()}
        if isinstance(data, list | tuple):
            return _like(data, map(self.reveal, data))
        if isinstance(data, events.Event):
            return dataclasses.replace(data, **self.reveal(dict(_fields(data))))
        return data


class Redactor:
    """Knows secrets by their names, by their shapes, and by having seen them under such a name.

    With a `key`, each marker has a digest of what it hides. Without one, that could be guessed.
    """

    def __init__(self, secrets: Iterable[str] = (), key: bytes = b"") -> None:
        self._given = SecretValues(secrets)
        self._key = key

    def text(self, text: str) -> str:
        return str(self.data(text))

    def data(self, value: Any, name: str = "") -> Any:
        redaction = _Redaction(self._given, self._key)
        redaction.learn(value, name)
        return redaction.hide(value, name)

    def own_text(self, text: str) -> str:
        """For our own messages, where only the given values can be secrets."""
        return _Redaction(self._given, self._key).replace(text, [])

    def history(self, recorded: list[events.Event]) -> Hidden:
        """Redacts in place."""
        redaction = _Redaction(self._given, self._key)
        fields = [(event, *field) for event in recorded for field in _fields(event)]
        redaction.ids = _handed_out(recorded)
        for _, name, value in fields:
            redaction.learn(f"?{value}" if name == "query" else value, name)
        for event, name, value in fields:
            if name == "query":
                value = redaction.hide(f"?{value}", name)[1:]
            else:
                value = redaction.body(value) if name == "body" else redaction.hide(value, name)
            setattr(event, name, value)
        for event in recorded if self._key else ():
            if isinstance(event, events.Request):
                digests = event.fingerprint, event.key, event.offered_key
                event.fingerprint, event.key, event.offered_key = map(self._keyed, digests)
        learnt = (value for value in redaction.learnt.values if not redaction.is_given(value))
        return Hidden(redaction.originals, learnt, self._key)

    def _keyed(self, digest: str | None) -> str | None:
        """A plain digest of a request would confirm a guess at the password in it."""
        if not digest or digest.startswith(_KEYED):
            return digest
        return _KEYED + _digest(self._key, f"request {digest}")[:16]


class _Redaction:
    """One piece of work: it learns from all of the data first, and then hides.

    `name` is the key that a value stands under, and `under` the secret name that covers it.
    """

    def __init__(self, given: SecretValues, key: bytes) -> None:
        self._given, self._key = given, key
        self.learnt = SecretValues()
        self.originals: dict[str, Any] = {}
        self.ids: set[str] = set()  # These stand in paths, and are no secrets.
        # A history says the same things again and again.
        self._spans: dict[str, list[Span]] = {}
        self._hidden: dict[str, str] = {}

    def is_given(self, value: str) -> bool:
        return value in self._given or bool(self._given.find(value))

    def learn(self, value: Any, name: str, under: str = "") -> None:
        under = under or (name if is_secret_field(name) else "")
        if isinstance(value, dict):
            for key, item, covering in _members(value, name, under):
                self.learn(key, "")
                self.learn(item, str(key), covering)
        elif isinstance(value, list | tuple):
            for item in value:
                self.learn(item, name, under)
        elif _is_secret(value, under):
            self.learnt.add(_masked(str(value)))
            for cookie in str(value).split(";") if "cookie" in under.lower() else ():
                self.learnt.add(_masked(cookie.partition("=")[2]))
        elif isinstance(value, str) and value not in self._spans:
            self._spans[value] = self._read(_masked(value), is_path=name == "path")
            if "%22" in value or "%3D" in value:  # JSON or a URL, inside a form.
                self._read(unquote_plus(_masked(value)))

    def _read(self, text: str, *, is_path: bool = False) -> list[Span]:
        spans = [*find_secrets(text), *(in_path(text) if is_path and text[:1] == "/" else ())]
        spans = [s for s in spans if not (s.in_path and text[s.start : s.end] in self.ids)]
        for span in (each for each in spans if each.sure):
            self.learnt.add(secret := text[span.start : span.end])
            if span.in_path:  # It may have a word in front, as in /botTOKEN.
                self.learnt.add(re.sub("^[a-z]{1,4}", "", secret))
        return spans

    def hide(self, value: Any, name: str, under: str = "") -> Any:
        under = under or (name if is_secret_field(name) else "")
        if isinstance(value, dict):
            return {
                self.hide(key, ""): self.hide(item, str(key), covering)
                for key, item, covering in _members(value, name, under)
            }
        if isinstance(value, list | tuple):
            return _like(value, (self.hide(item, name, under) for item in value))
        if isinstance(value, str):
            if _is_secret(value, under):
                scheme = SCHEME.match(value)
                return self.replace(value, [(scheme.end() if scheme else 0, len(value))])
            if value not in self._hidden:
                self._hidden[value] = self.replace(value, self._found_in(value))
            return self._hidden[value]
        if type(value) in (int, float):
            digits = str(value)
            whole = (0, len(digits))
            known = whole in self._given.find(digits) or whole in self.learnt.find(digits)
            if known or _is_secret(value, under):
                return self._marker(value, keep=digits not in self._given)
        return value

    def body(self, text: str) -> str:
        """Secrets are found before the cut, so that one which straddles it is recognised."""
        if len(_MARKER.sub("", text).removesuffix("…")) <= limits.SAVED_BODY_CHARS:
            return str(self.hide(text, ""))
        return self.replace(text, self._found_in(text), limits.SAVED_BODY_CHARS) + "…"

    def _found_in(self, text: str) -> list[tuple[int, int]]:
        return [(span.start, span.end) for span in self._spans.get(text, ())]

    def replace(self, text: str, found: list[tuple[int, int]], most: int | None = None) -> str:
        """A given secret always gets a marker of its own, so that no original holds it."""
        masked = _masked(text)
        given, found = self._given.find(masked), [*found, *self.learnt.find(masked)]
        if not given and not found:
            return text[:most]
        kinds = bytearray(len(text))
        markers = [marker.span() for marker in _MARKER.finditer(text)]
        for kind, spans in ((b"f", found), (b"g", given), (b"\0", markers)):
            for start, end in spans:
                kinds[start:end] = kind * (end - start)
        pieces = []
        for run in re.finditer(rb"f+|g+|\0+", kinds[:most]):
            piece = text[run.start() : run.end()]
            keep = run[0].startswith(b"f") and piece not in self._given
            pieces.append(self._marker(piece, keep=keep) if run[0][0] else piece)
        return "".join(pieces)

    def _marker(self, value: str | float, *, keep: bool) -> str:
        if not self._key:
            return REDACTED
        marker = _keyed_marker(self._key, value)
        if keep:
            self.originals[marker] = value
        return marker


def _handed_out(recorded: list[events.Event]) -> set[str]:
    """The ids in paths that a reply had given before any request used them, and not in a URL."""
    replies: list[str] = []
    is_an_id: dict[str, bool] = {}
    for event in sorted(recorded, key=lambda event: event.t):
        if isinstance(event, events.Response):
            replies.append(event.body)
        elif isinstance(event, events.Request):
            words = {event.path[span.start : span.end] for span in in_path(event.path)}
            for word in words - is_an_id.keys():
                is_an_id[word] = any(f'"{word}"' in body for body in reversed(replies))
    return {word for word, is_one in is_an_id.items() if is_one}


def _fields(event: events.Event) -> Iterator[tuple[str, Any]]:
    for name, value in vars(event).items():
        # A breaker's `state` and the `output` of `Tokens` are our own.
        if name in _FIELDS and value and not isinstance(event, events.BreakerSeen | events.Tokens):
            yield name, value


def _members(mapping: dict[Any, Any], name: str, under: str) -> Iterator[tuple[Any, Any, str]]:
    """Each key and value, with the secret name that covers the value, if any."""
    label = mapping.get("name") or mapping.get("key")
    for key, item in mapping.items():
        if name in _SETTINGS and is_secret_setting(str(key)):
            yield key, item, str(key)
        elif key == "value" and isinstance(label, str) and is_secret_field(label):
            yield key, item, label
        else:
            yield key, item, "" if key in DESCRIPTIONS or is_secret_field(str(key)) else under


def _is_secret(value: Any, under: str) -> bool:
    if not under or isinstance(value, bool) or not isinstance(value, str | int | float):
        return False
    return value != "" and not is_count(under, str(value))


def _masked(text: str) -> str:
    return _MARKER.sub(lambda marker: MASK * len(marker[0]), text) if "[redacted" in text else text


def _like(original: list[Any] | tuple[Any, ...], items: Iterable[Any]) -> Any:
    return tuple(items) if isinstance(original, tuple) else list(items)


def _keyed_marker(key: bytes, value: str | float) -> str:
    return f"[redacted:{_digest(key, ascii(value))[:_DIGEST_CHARS]}]"


def _digest(key: bytes, text: str) -> str:
    return hmac.digest(key, text.encode(), "sha256").hex()
