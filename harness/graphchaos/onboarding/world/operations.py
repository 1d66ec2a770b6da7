"""An app's operations: what each takes, and what it has been seen to do."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

from graphchaos.common import hints
from graphchaos.formats.values import PLACEHOLDER
from graphchaos.onboarding.world.guesses import Guess, chat

FIRST_NUMBER = 1000  # A guessed body is known by a number, which must not be a guessed reply's.
_PASSWORD = "Chaos-Test-4821!"  # Strong enough for the usual rules.
_LOGIN_NAMES = ["ada@example.com", "ada_lovelace"]
_FORMS = ("application/x-www-form-urlencoded", "multipart/form-data")


@dataclass(eq=False)
class Operation:
    number: int
    method: str
    path: str
    is_likely: bool  # Its source seems to lead to a graph's run.
    body: Guess = field(default_factory=lambda: Guess("object"))
    is_a_form: bool = False
    parameters: Guess = field(default_factory=lambda: Guess("object"))
    # Where each parameter goes, and each optional id: path, query, header or body.
    places: dict[str, str] = field(default_factory=dict)
    needs_a_login: bool = False
    # What runs have shown.
    reply: list[str] | None = None  # The paths in its reply, once one has had a 2xx status.
    runs: set[str] = field(default_factory=set)  # How it has run a graph.
    has_effects: bool = False
    error: str | None = None
    blocks: bool = False  # No request after it was sent.

    @property
    def name(self) -> str:
        return f"{self.method} {self.path}"

    @property
    def parameters_root(self) -> str:
        return f"parameters {self.number}"

    @property
    def takes_a_password(self) -> bool:
        return any(map(_is_password, self.body.parts))

    @property
    def token(self) -> str | None:
        """The path of the token that its reply gives."""
        named = (
            path for path in self.reply or () if hints.words(path)[-1:] in (["token"], ["jwt"])
        )
        return min(named, key=lambda path: "access" not in path.lower(), default=None)

    @property
    def ids(self) -> set[str]:
        """The names of what it takes that may have come from another reply."""
        names = (name for name in (*self.places, *self.body.parts) if isinstance(name, str))
        return {name for name in names if self.places.get(name) == "path" or _is_an_id(name)}

    def path_for(self, name: str, taker: Operation) -> str | None:
        """Where this operation's reply has the id that another takes under that name."""
        paths = sorted(self.reply or (), key=lambda path: path.count("."))
        wanted = hints.words(name)
        same = [path for path in paths if hints.words(path)[-len(wanted) :] == wanted]
        if same and wanted != ["id"]:
            return same[0]
        # POST /claims gives `id`, and /claims/{claim_id}/decision takes it.
        is_its_item = taker.path.startswith(f"{self.path.rstrip('/')}/{{{name}}}")
        is_its_kind = bool(wanted[1:]) and self.path.rstrip("/").rpartition("/")[2].startswith(
            wanted[0]
        )
        ids = [path for path in paths if _is_an_id(path)]
        plain = [path for path in ids if hints.words(path.rpartition(".")[2]) == ["id"]]
        return next(iter([*plain, *ids] if is_its_item else plain if is_its_kind else ()), None)

    def try_another_login_name(self) -> None:
        """OAuth2's form calls it `username`, whether the app takes that or an address."""
        if (name := self.body.parts.get("username")) and name.stated[1:]:
            del name.stated[0]


def _is_password(name: object) -> bool:
    return "password" in str(name).lower()


def _is_an_id(name: str) -> bool:
    return hints.words(name)[-1:] in (["id"], ["uuid"])


def read_operation(
    number: int,
    method: str,
    path: str,
    stated: dict[str, Any],
    security: list[Any],
    *,
    is_likely: bool,
) -> Operation:
    """`stated` is its part of the app's OpenAPI document, which may be empty."""
    made = Operation(number, method, path, is_likely, needs_a_login=bool(security))
    for name in re.findall(r"\{(\w+)\}", path):
        made.places[name], made.parameters.parts[name] = "path", Guess()
    for each in stated["parameters"] or ():
        name, is_secret = each["name"], each["in"] == "header" and not _is_an_id(each["name"])
        made.needs_a_login |= name.lower() == "authorization"
        if each["in"] != "cookie" and (each.get("required") or _is_an_id(name) or is_secret):
            made.places[name] = each["in"]
        if each["in"] != "cookie" and (each.get("required") or is_secret):
            guess = Guess(stated=[PLACEHOLDER]) if is_secret else Guess(schema=each.get("schema"))
            made.parameters.parts[name] = guess
    # Its own key is hidden with `.env`, and has this same value in its place.
    for scheme in (each for each in security if each.get("in") in ("header", "query")):
        made.places[scheme["name"]] = scheme["in"]
        made.parameters.parts[scheme["name"]] = Guess(stated=[PLACEHOLDER])
    for media, content in list(((stated["requestBody"] or {}).get("content") or {}).items())[:1]:
        made.is_a_form = media in _FORMS
        _read_body(made, content.get("schema") or {})
    return made


def _read_body(made: Operation, schema: dict[str, Any]) -> None:
    schema = next(iter(schema.get("anyOf") or schema.get("allOf") or ()), schema)
    properties = schema.get("properties") or {}
    if schema.get("type") == "array":
        made.body = Guess(schema=schema)
    # A field with a default has the value that the app's owner would use.
    needed = schema.get("required") or [n for n, p in properties.items() if not p.get("default")]
    for name, own in properties.items():
        if name not in needed:
            made.places |= {name: "body"} if _is_an_id(name) else {}
            made.body.optional[name] = Guess(schema=own)
        elif name == "messages" and "'role'" in repr(own):
            made.body.parts[name] = Guess(stated=[chat()])
        else:
            made.body.parts[name] = Guess(schema=own)
    # Its owner's example passes the validators that the schema does not show.
    example = next(iter(schema.get("examples") or ()), schema.get("example"))
    if isinstance(example, dict):
        made.body.parts |= {n: Guess(stated=[example[n]]) for n in example if n in made.body.parts}
    for name in made.body.parts if made.takes_a_password else ():
        if _is_password(name):
            made.body.parts[name] = Guess(stated=[_PASSWORD])
        elif name == "email":
            made.body.parts[name] = Guess(stated=_LOGIN_NAMES[:1])
        elif name == "username":
            made.body.parts[name] = Guess(stated=_LOGIN_NAMES[not made.is_a_form :])
