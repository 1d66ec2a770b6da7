"""The variables that an agent gets. It may hold real keys, so it inherits almost none."""

from __future__ import annotations

import os
import re
import tempfile
from pathlib import Path

from graphchaos.gate.certificates import bundle_beside
from graphchaos.processes import interpreter
from graphchaos.processes.launcher import Recipe
from graphchaos.scenario import Scenario, project, variables

_BASIC = re.compile(
    "PATH|HOME|USER|LOGNAME|TZ|LANG|LANGUAGE|LC_[A-Z]+|TMPDIR|TEMP|TMP|VIRTUAL_ENV|"
    "LD_LIBRARY_PATH|DYLD_LIBRARY_PATH|PYTHON(?!HASHSEED|INSPECT|STARTUP)[A-Z0-9]+"
)
_SEALED = {
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "LANGCHAIN_REVISION_ID": "graphchaos",  # If the agent turns tracing on, it would run git.
    "OTEL_SDK_DISABLED": "true",
    "NO_PROXY": "*",
    "PYTHONBREAKPOINT": "0",  # With no terminal, pdb would quit and so raise in the agent.
    "PYTHONUNBUFFERED": "1",  # What sits in a buffer is lost in a kill.
    # Otherwise litellm downloads these as it is imported.
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
}


def basics(python: interpreter.Interpreter | None = None) -> dict[str, str]:
    env = {name: os.environ[name] for name in filter(_BASIC.fullmatch, os.environ)}
    env |= _SEALED | _model_caches()
    return python.activated(env) if python else env


def scenario_variables(scenario: Scenario, authority_file: Path) -> dict[str, str]:
    if scenario.addresses:
        found = {"SSL_CERT_FILE": str(bundle_beside(authority_file))}
    else:  # No public authority is needed, and to load them all is slow.
        found = dict.fromkeys(("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"), str(authority_file))
    hosts = (host for service in scenario.services.values() for host in service.host_names)
    if "HF_HUB_CACHE" in _model_caches() and "huggingface" not in f"{[*hosts, *scenario.allow]}":
        found["HF_HUB_OFFLINE"] = "1"  # It would ask whether each cached model is up to date.
    return found | (project.manifest_variables(scenario.manifest) if scenario.manifest else {})


def _model_caches() -> dict[str, str]:
    """They lie in the real home and temp folders, which a confined agent does not get."""
    cache = os.environ.get("XDG_CACHE_HOME", "~/.cache")
    usual = {
        "HF_HUB_CACHE": os.path.join(os.environ.get("HF_HOME", f"{cache}/huggingface"), "hub"),
        "TIKTOKEN_CACHE_DIR": os.path.join(tempfile.gettempdir(), "data-gym-cache"),
    }
    folders = {name: os.path.expanduser(os.environ.get(name, path)) for name, path in usual.items()}
    return {name: folder for name, folder in folders.items() if os.path.isdir(folder)}


def recipe(scenario: Scenario, authority_file: Path) -> Recipe:
    constant = {
        name: variables.expand(value, lambda key: os.environ[key.removeprefix("env.")])
        for name, value in scenario.env.items()
        if all(key.startswith("env.") for key, _ in variables.references(value))
    }
    python = interpreter.guest(scenario.python)
    return Recipe(
        graph=project.resolve_graph(scenario.target or ""),
        fast=scenario.clock == "fast",
        basics=tuple(basics(python).items()),
        python=python,
        env=tuple((scenario_variables(scenario, authority_file) | constant).items()),
    )
