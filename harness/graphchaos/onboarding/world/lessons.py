"""What one run teaches a draft."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import Any

from graphchaos.formats.paths import leaves
from graphchaos.history import events
from graphchaos.history.redact import is_secret_setting
from graphchaos.onboarding.world import code, hosts
from graphchaos.onboarding.world.answers import answer_to
from graphchaos.onboarding.world.dotenv import NO_SERVER, PLACEHOLDER
from graphchaos.onboarding.world.draft import Draft, answer_root
from graphchaos.onboarding.world.guesses import MESSAGE, Guess, chat
from graphchaos.onboarding.world.observation import Observation
from graphchaos.onboarding.world.routes import route_of
from graphchaos.plugin.registry import registry
from graphchaos.plugin.services import HttpService
from graphchaos.scenario.plugged import read_service
from graphchaos.scenario.services import url_variable
from graphchaos.trial.environment import basics

_MOST_ROUTES = 200
_MOST_ANSWERS = 4
_AN_ADDRESS = re.compile(r"(^|_)(URL|URI|ENDPOINT|WEBHOOK|BASE)(_|$)")
_A_NUMBER = re.compile(r"(^|_)(PORT|TIMEOUT|MAX|MIN|LIMIT|RETRIES|SECONDS|SIZE|COUNT)(_|$)")
_SUBSCRIPTS = re.compile(r"""(?:\[(?:"[^"]*"|'[^']*')\])+""")


def known_services() -> dict[str, dict[str, Any]]:
    """Each public service that has a fake."""
    return {
        kind: {"kind": kind}
        for kind, service in registry().services.items()
        if issubclass(service, HttpService) and service.real_hosts
    }


def begin(draft: Draft) -> None:
    """A chat, and the keys of the known services: with those, a first run is likely to work."""
    draft.data["input"] = Guess(
        "object", {} if draft.entry else {"messages": Guess(stated=[chat()])}
    )
    for kind, settings in known_services().items():
        supplied = _set_by(kind, settings)
        draft.env = {n: v for n, v in draft.env.items() if v or n not in supplied}
        if not any(name.endswith("_VERSION") for name in supplied):  # It would change a client.
            draft.services[kind] = settings


def learn(draft: Draft, seen: Observation, root: Path) -> None:
    _fields(draft, seen)
    _requests(draft, seen)
    _script_input(draft, seen)
    _questions(draft, seen)
    for (name, *keys), how, detail in seen.notes["used"]:
        if guess := draft.data.get(name):
            guess.at(tuple(keys)).learn(how, detail)
    _hosts(draft, seen)
    _routes(draft, seen)
    _data(draft, seen)
    _variables(draft, seen, root)
    for error in seen.errors:
        _missing_key(draft, error)
        if re.search("No synchronous function|(?i:sync invocation)|Synchronous impl", error):
            draft.invoke = None if draft.entry else "async"


def _fields(draft: Draft, seen: Observation) -> None:
    if seen.notes["fields"] and not draft.knows_its_input:
        draft.knows_its_input, draft.data["input"].parts = True, {}
    for root, fields in seen.notes["fields"]:
        for name, schema, is_needed in fields:
            is_chat = schema == "messages"
            guess = Guess(stated=[chat()]) if is_chat else Guess(schema=schema)
            if is_needed or name == "messages":
                draft.data.setdefault(root, Guess("object")).parts.setdefault(name, guess)
            elif (
                root == "input"
                and not draft.entry
                and re.fullmatch(r"error(s|_log|_messages?)?", name)
            ):
                draft.error_log = name
            if root == "input" and name not in draft.data["input"].parts:
                draft.unused_fields.setdefault(name, guess)


def _requests(draft: Draft, seen: Observation) -> None:
    if seen.notes["app"]:
        draft.entry = "app"
        draft.requests.take_operations(seen)
        draft.requests.learn(seen)
    for each in draft.requests.operations:
        draft.data[each.number], draft.data[each.parameters_root] = each.body, each.parameters


def _script_input(draft: Draft, seen: Observation) -> None:
    if draft.entry != "script":
        return
    parts = draft.data["input"].parts
    # A subcommand has a parser of its own, which a run reaches only once it names that command.
    words = [
        w for _, needed in seen.notes["arguments"] for e in needed for w in _argument(draft, *e)
    ]
    if not words and any(
        re.search(r"argv\[\d.*IndexError", each, re.DOTALL) for each in seen.errors
    ):
        words = [*(parts["args"].stated[0] if "args" in parts else ()), "A-17"][:_MOST_ANSWERS]
    if words:
        parts["args"] = Guess(stated=[words])
    typed = parts["stdin"].stated[0] if "stdin" in parts else ""
    if any(doubt.reason == "terminal" for doubt in seen.history.of(events.Doubt)):
        parts["stdin"] = Guess(stated=["yes\n" if seen.is_waiting else f"{MESSAGE}\n"])
    elif typed and seen.is_waiting and typed.count("\n") < _MOST_ANSWERS:
        parts["stdin"] = Guess(stated=[f"{typed}yes\n"])


def _argument(draft: Draft, flag: list[str], name: str, kind: str, choices: list[str]) -> list[str]:
    schema = {"type": {"int": "integer", "float": "number"}.get(kind, "string")}
    return [
        *flag,
        choices[0] if choices else str(Guess(schema=schema).value(("", name), {}, draft.seed)),
    ]


def _questions(draft: Draft, seen: Observation) -> None:
    for node, payload in seen.notes["question"]:
        if node not in draft.askers:
            draft.askers.append(node)
            draft.data[answer_root(node)] = answer_to(payload)


def _hosts(draft: Draft, seen: Observation) -> None:
    for doubt in seen.history.of(events.Doubt):
        if doubt.reason == "undeclared_address" and (
            proposal := hosts.propose(doubt.subject or "", draft.services)
        ):
            name, settings = proposal
            if all(settings.get("hosts", name) != s.get("hosts") for s in draft.services.values()):
                draft.services.setdefault(name, settings)


def _routes(draft: Draft, seen: Observation) -> None:
    given = [draft.value(root, seen.choice) for root in draft.data]
    made_up = {value for value in leaves(given).values() if value and isinstance(value, str)}
    reads: dict[tuple[str, str | None], list[Guess]] = {}
    for request in seen.history.of(events.Request):
        settings = draft.services.get(request.service, {})
        if settings.get("kind") != "http" or not request.path.startswith("/"):
            continue
        if kind := hosts.model_kind(request):
            settings["kind"] = kind
            continue
        guessed = route_of(request, made_up)
        route = next((each for each in draft.routes if each.name == guessed.name), None)
        if route is None:
            if len(draft.routes) == _MOST_ROUTES:
                continue
            draft.routes.append(route := guessed)
            draft.data[len(draft.routes)] = Guess("object")
        route.study(request)
        if status := code.success_status(request.source):
            route.settings["status"] = status
        earlier = reads.setdefault((request.service, request.task), [])
        if route.seems_to_read:
            earlier.append(draft.data[draft.routes.index(route) + 1])
        elif route.method == "POST" and any(reply.decides for reply in earlier):
            # A fixed reply would hide, from an agent that looks first, what it has made already.
            route.is_looked_up, route.settings["effect"] = True, "unsure"
    for number, route in enumerate(draft.routes, 1):
        reply = draft.data[number]
        if reply.is_tested and not reply.parts and route.method == "GET":
            reply.learn("list", None)


def _data(draft: Draft, seen: Observation) -> None:
    """Data that has a name gets faults of its own, and a copy however large it is."""
    for kind, file in _written(draft, seen):
        path = file if kind == "sqlite" else PurePath(file).parts[0]
        taken = (PurePath(each["path"]) for each in draft.services.values() if "path" in each)
        if not any(
            each.is_relative_to(path) or PurePath(path).is_relative_to(each) for each in taken
        ):
            name = hosts.unused_name(PurePath(path).stem, draft.services)
            draft.services[name] = {"kind": kind, "path": path}


def _written(draft: Draft, seen: Observation) -> Iterator[tuple[str, str]]:
    """The kind and path of each file that Python wrote in the project, or that it could not."""
    requests = [r for r in seen.history.of(events.Request) if r.service not in draft.services]
    kept = {effect.request for effect in seen.history.of(events.Effect)}
    for request in (each for each in requests if each.id in kept and each.body):
        asked = json.loads(request.body) if not request.body.endswith("…") else {"paths": []}
        # A name with a digit in it may be new in each run.
        for path in (each for each in asked["paths"][-1:] if not re.match(r"[^/]*\d", each)):
            yield "sqlite" if "tables" in asked else "files", path
    for doubt in seen.history.of(events.Doubt):
        if found := re.search(r'kind: files, path: (".*")', doubt.message):
            yield "files", json.loads(found[1])


def _set_by(name: str, settings: dict[str, Any]) -> dict[str, str]:
    """The variables that a service gives the agent."""
    if not issubclass(registry().services[settings["kind"]], HttpService):
        return {url_variable(name): ""}
    own = read_service(settings, registry()).fake(0).environment("http://localhost")
    return own | {url_variable(name): ""}


def drop_uncalled(draft: Draft, seen: Observation) -> None:
    """A client that is made and never used still wants its key."""
    read = {name for name, *_ in seen.notes["variable"]}
    for name in known_services().keys() & draft.services.keys() - seen.called:
        for variable in sorted(read & _set_by(name, draft.services.pop(name)).keys()):
            if is_secret_setting(variable):
                draft.env.setdefault(variable, PLACEHOLDER)


def _variables(draft: Draft, seen: Observation, root: Path) -> None:
    supplied = {v for name, each in draft.services.items() for v in _set_by(name, each)}
    # With `.env` hidden, a default address in the source would lead to the user's own server.
    defaults = {n: k for n, scheme in seen.notes["default address"] if (k := hosts.kind_of(scheme))}
    for name in dict.fromkeys([*_wanted_variables(seen), *defaults]):
        scheme, _, rest = draft.env.get(name, "").partition("://")
        if rest == NO_SERVER and (kind := hosts.kind_of(scheme)):
            defaults[name] = kind
        elif draft.env.get(name) not in (None, "", PLACEHOLDER) or name in basics():
            continue
        if name in supplied and not is_secret_setting(name):
            continue
        owners = [k for k, each in known_services().items() if name in _set_by(k, each)]
        if owners and name not in supplied and not is_secret_setting(name):
            draft.services[owners[0]] = {"kind": owners[0]}
            supplied.update(_set_by(owners[0], draft.services[owners[0]]))
        elif kind := defaults.get(name) or hosts.server_kind(name):
            service = hosts.unused_name("cache" if kind == "redis" else "db", draft.services)
            draft.services[service] = {"kind": kind}
            schemas = sorted([*root.glob("schema.sql"), *root.glob("*/schema.sql")])
            if schemas and "setup" in registry().services[kind].setting_names():
                draft.services[service]["setup"] = schemas[0]
            draft.env[name] = f"${{{service}.url}}"
        elif _AN_ADDRESS.search(name):
            label = re.sub(r"_?(API|BASE|URL|URI|ENDPOINT)", "", name).lower().replace("_", "-")
            path = "/webhook" if "WEBHOOK" in name else ""
            draft.env[name] = f"https://{label.strip('-') or 'api'}.localhost{path}"
        elif name not in supplied:
            draft.env[name] = "30" if _A_NUMBER.search(name) else PLACEHOLDER


def _wanted_variables(seen: Observation) -> Iterator[str]:
    errors = "\n".join(seen.errors)
    for name, by_agent, is_required in seen.notes["variable"]:
        is_vital = is_required or is_secret_setting(name) or _AN_ADDRESS.search(name)
        if (by_agent and is_vital) or (name.isupper() and re.search(rf"\b{name}\b", errors)):
            yield name
    if re.search(r"validation errors? for \w*(Settings|Config)", errors):  # pydantic-settings
        yield from map(str.upper, re.findall(r"^(\w+)\n +Field required", errors, re.MULTILINE))


def _missing_key(draft: Draft, traceback: str) -> None:
    """For what no stand-in saw: the state and the config are LangGraph's own mappings."""
    missing = re.findall(r"^[ |]*KeyError: '(\w+)'$", traceback, re.MULTILINE)
    if not missing:
        return
    key, input = missing[-1], draft.data["input"]
    lines = [line for line in traceback.splitlines()[::-1] if re.search(rf"\[.{key}.\]", line)]
    line = lines[0] if lines else ""
    chains = (re.findall(r"\w+", chain) for chain in _SUBSCRIPTS.findall(line))
    keys = next((chain[: chain.index(key) + 1] for chain in chains if key in chain), [key])
    if draft.entry:  # Its own code makes the graph's input and config.
        return
    if "configurable" in line:
        draft.data.setdefault("config", Guess("object")).at((key,))
    elif keys[0] in draft.unused_fields and keys[0] not in input.parts:
        input.parts[keys[0]] = draft.unused_fields.pop(keys[0])
    elif keys[0] in input.parts:
        input.at(tuple(keys))
    elif re.search(r"(?i)conf|cfg", line):
        draft.data.setdefault("config", Guess("object")).at((key,))
