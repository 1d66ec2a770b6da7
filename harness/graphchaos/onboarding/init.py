"""`chaos init`: scenarios for each of a project's graphs, as a run with none works them out."""

from __future__ import annotations

import asyncio
import os
import shlex
from pathlib import Path

from graphchaos.common.errors import UsageError
from graphchaos.onboarding.targets import find_targets, names_a_graph
from graphchaos.onboarding.unscripted import (
    Say,
    failure_to_start,
    files_of,
    problems_of,
    work_out_worlds,
)
from graphchaos.runs.options import Options

FOLDER = "chaos"


def write_scenarios(
    where: Path, say: Say, *, show_existing: bool, confine: bool, python: str | None = None
) -> None:
    """`where` is a project's folder, or a graph of the project in the current folder."""
    if not (where.is_dir() or names_a_graph(str(where))):
        raise UsageError(f"{where} is neither a folder nor a graph, such as agent.py:graph")
    home = (where if where.is_dir() else Path()) / FOLDER
    targets = find_targets([str(where)], python)
    new = [each for each in targets if not os.path.lexists(home / f"{each.name}.yaml")]
    if not new and not show_existing:
        files = ", ".join(str(home / f"{each.name}.yaml") for each in targets)
        raise UsageError(f"{files}: there already, and left as it is")
    written = []
    wanted = targets if show_existing else new
    worlds = asyncio.run(work_out_worlds(wanted, Options(unconfined=not confine), say))
    if wanted and (failure := failure_to_start(worlds)):
        raise failure
    for world in worlds:
        home.mkdir(exist_ok=True)
        for name, _, text in files_of(world, home):
            file = home / f"{name}.yaml"
            if world.target not in new or os.path.lexists(file):
                say(f"{file} is left as it is. This was worked out for it:")
                for line in text.splitlines():
                    say(line)
                continue
            with file.open("x", encoding="utf-8") as opened:
                opened.write(text)
            written.append(file)
            say(f"Wrote {file}")
        for line in (*(f"Guessed: {each}" for each in world.guesses), *problems_of(world, home)):
            say(line)
    if written:
        say(f"Check the guesses, then run: chaos explore {shlex.quote(str(home))}")
