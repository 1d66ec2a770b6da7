"""The commands that start a scenario, check it, and check the machine."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from graphchaos.cli.options import Network, Python, Unconfined
from graphchaos.common.errors import UsageError
from graphchaos.runs.options import CHOICES, locate_python, require_choice
from graphchaos.terminal.text import printable


def _say(text: str) -> None:
    print(printable(text), flush=True)


def init(
    path: Annotated[Path, Argument(help="The project's folder, or FILE.py:NAME.")] = Path(),
    discover: Annotated[
        bool, Option("--discover", help="Also show what an existing file would get.")
    ] = False,
    examples: Annotated[
        bool, Option("--examples", help="Copy the example scenarios and agents instead.")
    ] = False,
    unconfined: Unconfined = False,
    python: Python = None,
) -> None:
    """Work out scenarios for each graph, and write them to chaos/. No file is ever replaced."""
    if discover and examples:
        raise UsageError("give --discover or --examples, not both")
    try:
        if examples:
            from graphchaos.onboarding.examples import copy_examples

            copy_examples(path, _say)
        else:
            from graphchaos.onboarding.init import write_scenarios

            python = None if python is None else locate_python(python)
            write_scenarios(
                path, _say, show_existing=discover, confine=not unconfined, python=python
            )
    except OSError as error:
        raise UsageError(f"{error.filename or path}: {error.strerror}") from None


def validate(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Scenario files or folders.")],
) -> None:
    """Check scenarios without running them."""
    from graphchaos.scenario import find_scenarios

    for scenario in find_scenarios(paths):
        _say(f"{scenario.file}: ok")


def schema(
    scenario: Annotated[Path | None, Argument(help="Add the plug-ins of this scenario.")] = None,
) -> None:
    """Print the JSON Schema of a scenario, for your editor."""
    import json

    from graphchaos.plugin.registry import registry
    from graphchaos.scenario.load import load_services
    from graphchaos.scenario.schema import json_schema

    plugins = load_services(scenario).registry if scenario else registry()
    print(json.dumps(json_schema(plugins), indent=2))


def doctor(
    python: Annotated[str | None, Option(metavar="PATH", help="The agent's environment.")] = None,
) -> None:
    """Say what this machine has, and how to get the rest."""
    from graphchaos.onboarding.doctor import examine

    parts = list(examine(None if python is None else locate_python(python)))
    for part in parts:
        _say(f"{part.state:8}{part.name:12}{part.detail}")
    raise typer.Exit(3 if any(part.state == "broken" for part in parts) else 0)


def serve(
    scenario: Annotated[Path, Argument(help="A scenario file. It needs no graph.")],
    port: Annotated[
        int | None, Option(metavar="N", help="Give the services ports N, N+1, … in their order.")
    ] = None,
    network: Network = "auto",
) -> None:
    """Keep a scenario's fakes up, with its request and link faults."""
    require_choice("network", network, CHOICES["network"])
    from graphchaos.scenario.load import load_services

    loaded = load_services(scenario)
    import asyncio

    from graphchaos.serve import serve

    asyncio.run(serve(loaded, network=network, port=port))
