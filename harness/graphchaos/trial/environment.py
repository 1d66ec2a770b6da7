"""The variables that an agent gets. It may hold real keys, so it inherits almost none."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from graphchaos.history.redact import is_secret_field, is_secret_setting
from graphchaos.paths import leaves
from graphchaos.processes.launcher import Recipe
from graphchaos.scenario import Scenario, project, variables

_BASIC = re.compile(
    "PATH|HOME|USER|LOGNAME|TZ|LANG|LANGUAGE|LC_[A-Z]+|TMPDIR|TEMP|TMP|VIRTUAL_ENV|"
    "LD_LIBRARY_PATH|DYLD_LIBRARY_PATH|PYTHON(?!HASHSEED|INSPECT|STARTUP)[A-Z0-9]+"
)
# A plain word, such as "postgres", is hidden in its URL only: elsewhere it is ordinary text.
_URL_PASSWORD = re.compile(r"://[^\s/:@]*:(?![a-z]+@)([^\s/@]+)@")
_SEALED = {
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "OTEL_SDK_DISABLED": "true",
    "NO_PROXY": "*",
    "PYTHONUNBUFFERED": "1",  # What sits in a buffer is lost in a kill.
    # Otherwise litellm downloads these as it is imported.
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
}


def basics() -> dict[str, str]:
    return {name: os.environ[name] for name in filter(_BASIC.fullmatch, os.environ)} | _SEALED


def trust_variables(scenario: Scenario, authority_file: Path) -> dict[str, str]:
    """With nothing allowed no public certificate is needed, and loading them all is slow."""
    names = () if scenario.allow else ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE")
    return dict.fromkeys(names, str(authority_file))


def recipe(scenario: Scenario, authority_file: Path) -> Recipe:
    constant = {
        name: variables.expand(value, lambda key: os.environ[key.removeprefix("env.")])
        for name, value in scenario.env.items()
        if all(key.startswith("env.") for key, _ in variables.references(value))
    }
    return Recipe(
        graph=project.resolve_graph(scenario.graph or ""),
        fast=scenario.clock == "fast",
        basics=tuple(basics().items()),
        env=tuple((trust_variables(scenario, authority_file) | constant).items()),
    )


def secrets(scenario: Scenario) -> Iterator[str]:
    """The values in a scenario that must not be saved."""
    headers = scenario.command.headers if scenario.command else {}
    for name, value in (scenario.env | headers).items():
        if is_secret_setting(name) and "${" not in value:
            yield value
    expanded = scenario.model_dump(include=set(variables.EXPANDED_KEYS))
    for path, value in leaves(expanded).items():
        if isinstance(value, str) and "${" not in value:
            yield from _URL_PASSWORD.findall(value)
            if path.startswith(("config.", "context.")) and is_secret_field(path):
                yield value
    for name, at in variables.references(expanded):
        value = os.environ.get(name.removeprefix("env."), "") if name.startswith("env.") else ""
        # What is taken from the environment is a secret, unless it is an input or a path.
        is_data = at[0] in ("input", "inputs") or os.path.exists(value)
        yield from _URL_PASSWORD.findall(value)
        if value and (is_secret_setting(name) or not is_data):
            yield value
