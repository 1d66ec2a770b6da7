"""What a run teaches about the variables that the agent needs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from graphchaos.formats.values import PLACEHOLDER
from graphchaos.history import events
from graphchaos.history.redact import is_secret_setting
from graphchaos.onboarding.world import hosts
from graphchaos.onboarding.world.dotenv import NO_SERVER, OURS_TO_SET
from graphchaos.onboarding.world.draft import Draft
from graphchaos.onboarding.world.observation import Observation
from graphchaos.plugin.registry import registry
from graphchaos.plugin.services import HttpService
from graphchaos.scenario.plugged import read_service
from graphchaos.scenario.services import url_variable

_AN_ADDRESS = re.compile(r"(^|_)(URL|URI|ENDPOINT|WEBHOOK|BASE)(_|$)")
_A_NUMBER = re.compile(r"(^|_)(PORT|TIMEOUT|MAX|MIN|LIMIT|RETRIES|SECONDS|SIZE|COUNT)(_|$)")
_USUAL = {r"(DIR|FOLDER|(PROJECT|APP|REPO)_ROOT)$": ".", r"EMAIL(_ADDRESS)?$": "owner@example.com"}
_LEARNT_BY_USE = ("azure", "vertex", "bedrock")  # Their variables would change other clients too.


def known_services() -> dict[str, dict[str, Any]]:
    """Each public service that has a fake."""
    return {
        kind: {"kind": kind}
        for kind, service in registry().services.items()
        if issubclass(service, HttpService) and service.real_hosts
    }


def begin(draft: Draft) -> None:
    """With the keys of the known services, a first run is likely to work."""
    for kind, settings in known_services().items():
        supplied = _set_by(kind, settings)
        draft.env = {n: v for n, v in draft.env.items() if v or n not in supplied}
        if kind not in _LEARNT_BY_USE:
            draft.services[kind] = settings


def _set_by(name: str, settings: dict[str, Any]) -> dict[str, str]:
    """The variables that a service gives the agent."""
    if not issubclass(registry().services[settings["kind"]], HttpService):
        return {url_variable(name): ""}
    own = read_service(settings, registry()).fake(0).environment("http://localhost")
    return own | {url_variable(name): ""}


def drop_uncalled(draft: Draft, seen: Observation) -> None:
    for name in known_services().keys() & draft.services.keys() - seen.called:
        del draft.services[name]


def learn(draft: Draft, seen: Observation) -> None:
    read = {name for name, *_ in seen.notes["variable"] if is_secret_setting(name)}
    for name in sorted(known_services().keys() & draft.services.keys()):
        own = read & _set_by(name, draft.services[name]).keys()
        draft.keys_read[name] = sorted(own.union(draft.keys_read.get(name, ())))
    if draft.switches is not None:
        theirs = (each for each in seen.notes["switch"] if not OURS_TO_SET.fullmatch(each[0]))
        draft.switches = list(dict.fromkeys([*draft.switches, *theirs]))
    draft.server_prefixes |= _server_prefixes(draft, seen)
    supplied = {v for name, each in draft.services.items() for v in _set_by(name, each)}
    # With `.env` hidden, a default address in the source would lead to the user's own server.
    defaults = {n: scheme for n, scheme in seen.notes["default address"] if hosts.kind_of(scheme)}
    for name in dict.fromkeys([*_wanted_variables(draft, seen), *defaults]):
        scheme, _, rest = draft.env.get(name, "").partition("://")
        if (part := hosts.server_part(name, draft.server_prefixes)) and not rest:
            value = f"${{{_server(draft, part[0])}.{part[1]}}}"
            draft.env[name] = "disable" if part[1] == "sslmode" else value  # Ours has no TLS.
            continue
        if rest == NO_SERVER and hosts.kind_of(scheme):
            defaults[name] = scheme
        elif draft.env.get(name) not in (None, "", PLACEHOLDER):
            continue
        if name in supplied and not is_secret_setting(name):
            continue
        owners = [k for k, each in known_services().items() if name in _set_by(k, each)]
        if owners and name not in supplied and not is_secret_setting(name):
            draft.services[owners[0]] = {"kind": owners[0]}
            supplied.update(_set_by(owners[0], draft.services[owners[0]]))
        elif kind := hosts.kind_of(defaults.get(name, "")) or hosts.server_kind(name):
            draft.env[name] = hosts.server_url(_server(draft, kind), defaults.get(name, ""))
        elif _AN_ADDRESS.search(name):
            label = re.sub(r"_?(API|BASE|URL|URI|ENDPOINT)", "", name).lower().replace("_", "-")
            path = "/webhook" if "WEBHOOK" in name else ""
            draft.env[name] = f"https://{label.strip('-') or 'api'}.localhost{path}"
        elif name not in supplied:
            usual = (value for pattern, value in _USUAL.items() if re.search(pattern, name))
            draft.env[name] = next(usual, "30" if _A_NUMBER.search(name) else PLACEHOLDER)


def _server_prefixes(draft: Draft, seen: Observation) -> dict[str, str]:
    """If the agent was refused the port that `DB_PORT` holds, `DB_HOST` is of that server too."""
    refused = {(each.subject or "").rpartition(":")[2] for each in seen.history.of(events.Doubt)}
    values = dict(seen.notes["has default"]) | draft.env
    ports = {n.removesuffix("PORT"): port for n, port in values.items() if n.endswith("_PORT")}
    kinds = {n: hosts.kind_on_port(n, port) for n, port in ports.items() if port in refused}
    return {prefix: kind for prefix, kind in kinds.items() if kind}


def _server(draft: Draft, kind: str) -> str:
    """One server of a kind serves all of the agent's variables for it."""
    name = next((name for name, each in draft.services.items() if each["kind"] == kind), None)
    name = name or hosts.unused_name("cache" if kind == "redis" else "db", draft.services)
    draft.services.setdefault(name, {"kind": kind})
    return name


def _wanted_variables(draft: Draft, seen: Observation) -> Iterator[str]:
    errors = "\n".join(seen.errors)
    for name, by_agent, need, is_set in seen.notes["variable"]:
        if is_set and name not in draft.env:
            continue  # It is one of ours, and `dict(os.environ)` reads them all.
        is_vital = need == "required" or is_secret_setting(name) or _AN_ADDRESS.search(name)
        is_vital = is_vital or hosts.server_kind(name)
        is_vital = is_vital or (need != "optional" and re.search("|".join(_USUAL), name))
        if (by_agent and is_vital) or (name.isupper() and re.search(rf"\b{name}\b", errors)):
            yield name
    if "Illegal header value" in errors:  # As `Bearer ` is, with a key that the example left empty.
        yield from (name for name in draft.env if re.search("_(KEY|TOKEN)$", name))
    read = [name for name, by_agent, *_ in seen.notes["variable"] if by_agent]
    read += (name for name, _ in seen.notes["has default"])
    yield from (name for name in read if hosts.server_part(name, draft.server_prefixes))
    # It has read the address in some way that we do not see.
    if any(NO_SERVER in (doubt.subject or "") for doubt in seen.history.of(events.Doubt)):
        yield from (name for name, value in draft.env.items() if value.endswith(NO_SERVER))
