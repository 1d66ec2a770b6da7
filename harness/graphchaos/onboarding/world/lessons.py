"""What one run teaches a draft."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import Any

from graphchaos.formats.confines import NATIVE_CLIENT
from graphchaos.formats.paths import leaves
from graphchaos.history import events
from graphchaos.onboarding.source import Source
from graphchaos.onboarding.world import catalogue, code, databases, hosts, variables
from graphchaos.onboarding.world.answers import answer_to
from graphchaos.onboarding.world.dotenv import repository_of
from graphchaos.onboarding.world.draft import Draft, answer_root
from graphchaos.onboarding.world.guesses import MESSAGE, Guess, chat
from graphchaos.onboarding.world.observation import Observation
from graphchaos.onboarding.world.routes import GuessedRoute, route_of

_MOST_ROUTES = 200
_MOST_ANSWERS = 4
_SUBSCRIPTS = re.compile(r"""(?:\[(?:"[^"]*"|'[^']*')\])+""")


def begin(draft: Draft, root: Path) -> None:
    """Most graphs take a chat."""
    draft.data["input"] = Guess(
        "object", {} if draft.entry else {"messages": Guess(stated=[chat()])}
    )
    variables.begin(draft)
    for reader, content in catalogue.credentials().items():
        for path in Source(root).texts_given_to(reader):
            _name_data(draft, "files", path, text=json.dumps(content))


def learn(draft: Draft, seen: Observation, root: Path) -> None:
    _fields(draft, seen)
    _requests(draft, seen)
    _script_input(draft, seen)
    _questions(draft, seen)
    for (name, *keys), how, detail in seen.notes["used"]:
        if guess := draft.data.get(name):
            guess.at(tuple(keys)).learn(how, detail)
    _hosts(draft, seen)
    _refused_tools(draft, seen)
    _routes(draft, seen)
    _data(draft, seen, root)
    _tables(draft, seen, root)
    variables.learn(draft, seen)
    for error in seen.errors:
        _missing_key(draft, seen, error)
        if "GraphRecursionError" in error and seen.graph:
            draft.node_count = len(seen.graph.all_nodes)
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


def _refused_tools(draft: Draft, seen: Observation) -> None:
    """A tool whose native client we cannot fake must not keep the others from being tested."""
    for doubt in seen.history.of(events.Doubt):
        started = [each for each in seen.history.of(events.ToolStarted) if each.t < doubt.t]
        if started and NATIVE_CLIENT in doubt.message:
            draft.refused_tools.setdefault(started[-1].tool, doubt.message)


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
            route.known, required = catalogue.facts_about(str(settings.get("hosts")), request)
            draft.data[len(draft.routes)] = Guess.like(required)
        route.study(request)
        if status := code.success_status(request.source):
            route.settings["status"] = status
        earlier = reads.setdefault((request.service, request.task), [])
        if route.seems_to_read:
            earlier.append(draft.data[draft.routes.index(route) + 1])
        elif route.method == "POST" and (
            _is_listed_first(draft, route) or (not route.known and any(r.decides for r in earlier))
        ):
            # A fixed reply would hide, from an agent that looks first, what it has made already.
            route.is_looked_up, route.settings["effect"] = True, "unsure"
    for number, route in enumerate(draft.routes, 1):
        reply = draft.data[number]
        if reply.is_tested and not reply.parts and route.method == "GET":
            reply.learn("list", None)


def _is_listed_first(draft: Draft, route: GuessedRoute) -> bool:
    """An entry that is sent its input again reads that list again, whichever task reads it."""
    same = (
        each for each in draft.routes if (each.service, each.path) == (route.service, route.path)
    )
    return bool(draft.entry) and next(same).method == "GET"


def _data(draft: Draft, seen: Observation, root: Path) -> None:
    """Data that has a name gets faults of its own, and a copy however large it is."""
    patterns = (catalogue.upkeep_pattern(e.subject) for e in seen.history.of(events.Effect))
    draft.assume |= dict.fromkeys(filter(None, patterns), "harmless")
    for kind, file in _written(draft, seen):
        _name_data(draft, kind, file if kind == "sqlite" else PurePath(file).parts[0])
    for path in _refused_beside_the_root(seen, root):
        _name_data(draft, "files", path)


def _refused_beside_the_root(seen: Observation, root: Path) -> Iterator[str]:
    """An app in `backend/` may keep its files at the top of the repository."""
    top = repository_of(root := root.resolve())
    for doubt in seen.history.of(events.Doubt):
        found = re.search(r'allow: \[("file:.*")\]', doubt.message)
        path = Path(json.loads(found[1]).removeprefix("file:")) if found else root
        if path.is_relative_to(top) and not path.is_relative_to(root):
            shared = Path(os.path.commonpath([path, root]))
            yield os.path.relpath(shared / path.relative_to(shared).parts[0], root)


def _name_data(draft: Draft, kind: str, path: str, **settings: Any) -> str:
    """Returns the name of the service that has the path."""
    for name, each in draft.services.items():
        theirs = PurePath(each["path"]) if "path" in each else None
        if theirs and (theirs.is_relative_to(path) or PurePath(path).is_relative_to(theirs)):
            return name
    name = hosts.unused_name(PurePath(path).stem, draft.services)
    draft.services[name] = {"kind": kind, "path": path, **settings}
    return name


def _tables(draft: Draft, seen: Observation, root: Path) -> None:
    """Only once one is missing, since an agent that makes its own may not expect to find them."""
    for database in draft.databases.values():
        database.leave_out_what_failed(seen.load_error or "")
    errors = [*seen.errors, *(error for (error,) in seen.notes["caught"])]
    reported = [script for (script,) in seen.notes["tables"]]
    files, sql_tools = seen.notes["sqlite file"], seen.notes["sql tool"]
    draft.runs_sql |= bool(sql_tools)
    any_table = dict.fromkeys(("sqlite", "postgres") if sql_tools else (), "*")
    for file in (file for file, _ in files if file not in draft.databases):
        if (root / file).is_file() and (own := databases.read_keys(root / file)):
            draft.databases[file] = own
    for kind, table in (any_table | databases.missing_tables(errors)).items():
        served = [name for name, each in draft.services.items() if each["kind"] == kind]
        # The last file that was opened, or the server.
        places = [file for file, _ in files] if kind == "sqlite" else served
        if not places or draft.databases.keys() & {places[-1], *served}:
            continue
        if prepared := databases.prepare(root, kind, table, reported, draft.seed):
            prepared.may_insert = any(inserts for _, inserts in sql_tools)
            name = _name_data(draft, kind, places[-1]) if kind == "sqlite" else places[-1]
            draft.databases[name] = prepared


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


def _missing_key(draft: Draft, seen: Observation, traceback: str) -> None:
    """For what no stand-in saw: the state and the config are LangGraph's own mappings, and an SDK
    may copy a reply.
    """
    missing = re.findall(r"^[ |]*KeyError: '(\w+)'$", traceback, re.MULTILINE)
    if not missing:
        return
    key, input = missing[-1], draft.data["input"]
    lines = [line for line in traceback.splitlines()[::-1] if re.search(rf"\[.{key}.\]", line)]
    line = lines[0] if lines else ""
    chains = (re.findall(r"\w+", chain) for chain in _SUBSCRIPTS.findall(line))
    keys = next((chain[: chain.index(key) + 1] for chain in chains if key in chain), [key])
    last = seen.history.of(events.Request)[-1:]
    replies = [n for n, route in enumerate(draft.routes, 1) if any(map(route.fits, last))]
    is_known = keys[0] in draft.unused_fields or keys[0] in input.parts
    if replies and not is_known and not re.search(r"(?i)conf|cfg|state", line):
        draft.data[replies[0]].at(tuple(keys))
    elif draft.entry:  # Its own code makes the graph's input and config.
        return
    elif "configurable" in line:
        draft.data.setdefault("config", Guess("object")).at((key,))
    elif keys[0] in draft.unused_fields and keys[0] not in input.parts:
        input.parts[keys[0]] = draft.unused_fields.pop(keys[0])
    elif keys[0] in input.parts:
        input.at(tuple(keys))
    elif re.search(r"(?i)conf|cfg", line):
        draft.data.setdefault("config", Guess("object")).at((key,))
