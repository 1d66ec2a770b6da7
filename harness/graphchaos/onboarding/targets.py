"""The graphs that a command means, when it is given no scenario."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from graphchaos.common.errors import UsageError
from graphchaos.formats.values import Invalid
from graphchaos.onboarding.source import Source
from graphchaos.onboarding.world import dotenv
from graphchaos.onboarding.world.target import Target
from graphchaos.processes import interpreter
from graphchaos.scenario import project
from graphchaos.scenario.load import read_project_file

_PLAIN_NAMES = ("graph", "builder", "app", "agent", "workflow")


def names_a_graph(argument: str) -> bool:
    """As opposed to a scenario file, or a folder of them."""
    if argument.endswith(".py") or Path(argument).name == project.MANIFEST:
        return True
    return bool(re.search(r"\w:[\w .-]+$", argument)) and not Path(argument).exists()


def find_targets(arguments: Iterable[str], python: str | None = None) -> list[Target]:
    """Each argument is a project's folder, a file, or what the key `graph` takes."""
    targets: dict[str, Target] = {}
    for argument in arguments:
        try:
            for title, reference in _graphs(argument):
                name = re.sub(r"[^\w-]+", "_", title).strip("_")[:80].lower() or "agent"
                while name in targets:
                    name += "_2"
                targets[name] = _target(name, project.anchor(reference, Path.cwd()), python)
        except Invalid as problem:
            raise UsageError(str(problem)) from None
    return list(targets.values())


def _graphs(argument: str) -> list[tuple[str, str]]:
    path = Path(argument).resolve()
    if not path.exists():
        if ":" not in argument:
            raise Invalid(f"{path} does not exist")
        where, name = project.split_reference(argument)
        is_plain = where.endswith(".py") and name in _PLAIN_NAMES
        return [(_title(Path(where).resolve()) if is_plain else name, argument)]
    stated = read_project_file(path)[1] if path.is_dir() else None
    if stated and stated.command:
        raise Invalid(f"{project.PROJECT_FILE} has a command, so name it: chaos run chaos.yaml")
    if stated and stated.graph:
        return _graphs(project.anchor(stated.graph, path))
    manifest = path if path.name == project.MANIFEST else path / project.MANIFEST
    listed = project.read_manifest(manifest).get("graphs") if manifest.is_file() else None
    found = [(name, f"{manifest}:{name}") for name in listed or ()] or [
        (_title(file), f"{file}:{name}") for file, name in Source(path).graphs()
    ]
    if not found:
        places = f"{manifest} and the .py files under {path}" if path.is_dir() else str(path)
        raise Invalid(
            f"no graph was found in {places}. Run this in your project's folder, or name the "
            "graph, as in `chaos explore agent.py:graph`. `chaos init --examples` copies some."
        )
    return found


def _title(file: Path) -> str:
    return file.parent.name if file.stem in ("graph", "main", "__init__") else file.stem


def _target(name: str, reference: str, python: str | None) -> Target:
    project.resolve_graph(reference)
    where, attribute = project.split_reference(reference)
    root = project.default_root(reference, Path.cwd())
    manifest = root / project.MANIFEST
    stated = project.read_manifest(manifest).get("env") if manifest.is_file() else None
    files = [*([stated] if isinstance(stated, str) else []), ".env", ".env.example"]
    env = dotenv.stand_ins([root / file for file in files])
    place = Path(where) if project.is_file(where) else where
    return Target(
        name, place, attribute, root, env, _environment(root, python), read_project_file(root)[0]
    )


def _environment(root: Path, given: str | None) -> Path | None:
    """By default the nearest `.venv`, from the root up to the current folder."""
    folders = [root, *(each for each in root.parents if each.is_relative_to(Path.cwd()))]
    path = given or next((str(f / ".venv") for f in folders if (f / ".venv").is_dir()), None)
    stated = "--python" if given else "the project's environment"
    return Path(path) if path and not interpreter.examine(path, stated).is_ours else None
