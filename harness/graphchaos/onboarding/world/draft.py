"""All that has been guessed about a graph's world, and the scenario that it makes."""

from __future__ import annotations

import functools
import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from graphchaos.formats.protocol import marked
from graphchaos.formats.values import PLACEHOLDER
from graphchaos.onboarding.world.databases import Database
from graphchaos.onboarding.world.guesses import Guess, Place
from graphchaos.onboarding.world.observation import Choice
from graphchaos.onboarding.world.requests import Chain, Requests
from graphchaos.onboarding.world.routes import GuessedRoute
from graphchaos.plugin.registry import registry
from graphchaos.plugin.services import HttpService
from graphchaos.scenario.entry import EntryKind

SAYS: Place = ("says",)  # Its pick is the texts that the models add to their answers.
MISSING_FILE = "missing file"  # With a route's number, the place of a pick that makes it a 404.
SWITCH = "switch"  # With a variable's name, the place of a pick that sets it.
_UNKNOWN_ROUTE = 0
_MOST_STEPS = 200  # A guess that sends the graph round for ever should fail soon.
_AT_MOST = "5m"  # The fast clock skips waits, so a long limit costs nothing.


def answer_root(node: str) -> str:
    return f"answer {node}"


def switched(choice: Choice) -> dict[str, str]:
    return {place[1]: value for place, value in choice.picks.items() if place[0] == SWITCH}


@dataclass
class Draft:
    seed: int
    confine: bool
    env: dict[str, str]
    entry: EntryKind | None
    requests: Requests  # Of an app.
    services: dict[str, dict[str, Any]] = field(default_factory=dict)  # Without routes.
    routes: list[GuessedRoute] = field(default_factory=list)
    # By root: input, context, config, an answer's, a route's number, or an operation's.
    data: dict[str | int, Guess] = field(default_factory=dict)
    databases: dict[str, Database] = field(default_factory=dict)  # By service, or by file.
    assume: dict[str, str] = field(default_factory=dict)  # From the catalogue.
    refused_tools: dict[str, str] = field(default_factory=dict)  # Each with its refusal.
    keys_read: dict[str, list[str]] = field(default_factory=dict)  # Of each known service.
    fallbacks: dict[str, set[str]] = field(default_factory=dict)  # Called once that one has failed.
    server_prefixes: dict[str, str] = field(default_factory=dict)  # Of variables, with each kind.
    # Variables that choose a mode, each with another value. None if no mode is safe to change.
    switches: list[tuple[str, str]] | None = None
    askers: list[str] = field(default_factory=list)
    unused_fields: dict[str, Guess] = field(default_factory=dict)  # Of the input.
    knows_its_input: bool = False  # Until then it is taken for a chat, as most are.
    node_count: int = 0  # Once the graph has proved to have many.
    runs_sql: bool = False  # A tool takes a statement from the model.
    error_log: str | None = None
    invoke: str | None = None

    def value(self, root: str | int, choice: Choice) -> Any:
        guess = self.data.get(root)
        return None if guess is None else guess.value((root,), choice.picks, self.seed)

    def alternatives(self, roots: Collection[str | int]) -> Iterator[tuple[Place, Any]]:
        for root, guess in list(self.data.items()):
            if root in roots:
                yield from guess.alternatives((root,), self.seed)

    def chain(self, choice: Choice) -> Chain:
        return self.requests.every_operation() if choice.operations is None else choice.operations

    def keys(self, choice: Choice, called: Collection[str] | None = None) -> dict[str, Any]:
        """With `called`, the scenario to keep. Without, one whose replies can be followed."""
        usual = set(self.services if called is None else called)
        standby = {each for name in usual for each in self.fallbacks.get(name, ())} - usual
        used = usual | standby
        added = {p[1]: value for p, value in choice.picks.items() if p[0] == "unused"}
        input, config = self.value("input", choice), self.value("config", choice)
        services = {
            name: self._service(name, choice, following=called is None)
            | ({"standby": True} if name in standby else {})
            for name in self.services
            if name in used or self._is_needed(name)
        }
        idle = [name for name in services if name not in used]
        # A client that is made and never used still wants its key.
        unserved = (key for n, read in self.keys_read.items() if n not in services for key in read)
        keys = {
            "input": input | added if isinstance(input, dict) else input,
            "context": self.value("context", choice),
            "config": ({"configurable": config} if config else {})
            | ({"recursion_limit": _MOST_STEPS + self.node_count} if called is None else {}),
            "invoke": self.invoke,
            "answers": {node: self.value(answer_root(node), choice) for node in self.askers},
            "env": dict.fromkeys(unserved, PLACEHOLDER) | self.env | switched(choice),
            "services": services,
            "faults": choice.failing and {"type": "status", "service": choice.failing, "code": 503},
            "assume": self.assume if called is not None else None,
            "observe": self.error_log and {"errors": self.error_log},
            "expect": idle and {"effects": dict.fromkeys(idle, 0)},
            "on_error": None if called is None else "resume",
            "clock": "fast",
            "timeout": None if called is None else _AT_MOST,
            "seed": self.seed,
        }
        if self.entry:
            keys = self._for_an_entry(keys, choice, following=called is None)
        is_needed = not self.entry
        stated = {
            key: value for key, value in keys.items() if value or (key == "input" and is_needed)
        }
        return stated | ({} if self.confine else {"confine": False})

    def _for_an_entry(self, keys: dict[str, Any], choice: Choice, *, following: bool) -> Any:
        keys = keys | {"config": None, "on_error": None}
        if following:  # While guesses are being tried, to send an input again would teach nothing.
            keys["on_error"] = "continue" if choice.operations is None else "fail"
        if self.entry != "app":
            return keys
        value = functools.partial(self.value, choice=choice)
        inputs = self.requests.inputs(self.chain(choice), value, following=following)
        return {"inputs": inputs} | keys | {"input": None}

    def is_http(self, service: str) -> bool:
        settings = self.services.get(service)
        return bool(settings and issubclass(registry().services[settings["kind"]], HttpService))

    def is_model(self, service: str) -> bool:
        settings = self.services.get(service)
        return bool(settings and registry().services[settings["kind"]].is_model)

    def _is_needed(self, service: str) -> bool:
        """Though no request reaches it."""
        is_in_env = any(f"${{{service}." in value for value in self.env.values())
        return is_in_env or service in self.databases or "text" in self.services[service]

    def _service(self, name: str, choice: Choice, *, following: bool) -> dict[str, Any]:
        settings = dict(self.services[name])
        if self.is_model(name):
            settings["improvise"] = choice.variant or True
            told = self.databases.values() if choice.has_rows or self.runs_sql else ()
            knows = {key: value for each in told for key, value in each.known().items()}
            settings |= {"knows": knows} if knows else {}
            avoids = sorted({*self.refused_tools, *choice.avoids})
            settings |= {"avoids": avoids} if avoids else {}
            settings |= {"says": choice.picks[SAYS]} if SAYS in choice.picks else {}
        if name in self.databases:
            settings |= self.databases[name].settings(with_rows=choice.has_rows)
        if settings["kind"] == "http":
            numbered = [(n, r) for n, r in enumerate(self.routes, 1) if r.service == name]
            # /orders/latest goes before /orders/{id}.
            numbered.sort(key=lambda each: each[1].path.count("{"))
            routes = [self._route(n, route, choice, following=following) for n, route in numbered]
            settings["routes"] = list(filter(None, routes))
            if following:
                settings["routes"].append({"path": "*"} | _followed({}, _UNKNOWN_ROUTE))
        return settings

    def _route(
        self, number: int, route: GuessedRoute, choice: Choice, *, following: bool
    ) -> dict[str, Any] | None:
        if resource := self.resource_of(route):
            return {"resource": route.path} if route is resource else None
        if (MISSING_FILE, number) in choice.picks:
            return {"method": route.method, "path": route.path, "status": 404}
        reply = self.value(number, choice)
        stated = _followed(reply, number) if following else {"json": reply}
        return {"method": route.method, "path": route.path, **stated, **route.settings}

    def resource_of(self, route: GuessedRoute) -> GuessedRoute | None:
        """The POST of the collection that remembers, if the agent uses this one as such."""
        alike = {
            each.method: (each, self.data[number])
            for number, each in enumerate(self.routes, 1)
            if (each.service, each.path) == (route.service, route.path)
        }
        if alike.keys() != {"GET", "POST"} or route.path.endswith("}"):
            return None
        (_, listed), (post, made) = alike["GET"], alike["POST"]
        read = {*made.parts, *listed.parts.get(0, Guess()).parts}
        fits = listed.kind == "array" and read <= {"id", *post.sent}
        return post if fits and post.is_looked_up else None


def _followed(reply: Any, number: int) -> dict[str, Any]:
    text = json.dumps(reply)
    text = marked(text, number) if isinstance(reply, dict | list) else text
    return {"text": text, "headers": {"Content-Type": "application/json"}}
