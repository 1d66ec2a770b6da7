"""Shrinks a failure to the fewest faults, saves it as a scenario, and checks that it replays."""

from __future__ import annotations

import io
import json
import os
import re
import shlex
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from graphchaos.formats.results import Cause
from graphchaos.history.redact import Redactor, without_digests
from graphchaos.plugin.faults import Fault
from graphchaos.runs.session import Session
from graphchaos.scenario import Scenario, portable, project
from graphchaos.search.candidates import Candidate
from graphchaos.search.references import SecretReferences
from graphchaos.terminal.text import printable, short_path

_ONE_LINE = 80
_WITH_PATHS = ("graph", "entry", "root", "plugins", "services", "expect", "faults")


async def save_smallest(
    session: Session, scenario: Scenario, cause: Cause, failing: Candidate | None
) -> None:
    trial = next(trial for trial in session.run.trials if trial.id == cause.trial)
    mode, faults = trial.durability, list(failing.faults if failing else ())

    async def fails(with_faults: Sequence[Fault]) -> bool:
        # A search sets aside what the baseline has, so that is tried as it is written.
        judged = await session.engine.trial(
            scenario, mode, with_faults, explored=trial.explored, keep=False
        )
        return not judged.unfired and any(
            f.cause == cause.finding.cause for f in judged.trial.findings
        )

    for fault in list(faults):
        fewer = [other for other in faults if other is not fault]
        if fewer and await fails(fewer):
            faults = fewer
    cause.replays = await fails(faults)
    where = (scenario.name, *filter(None, cause.finding.cause), cause.trial[:6])
    stem = re.sub(r"[^\w-]+", "_", "-".join(part[:40] for part in where), flags=re.ASCII)
    folder = session.engine.folder
    home = portable.project_of(each.root or "." for each in session.scenarios)
    text = _as_yaml(scenario, mode, faults, cause, session.redactor(scenario), home)
    cause.file = folder.write(f"failures/{stem}.yaml", [text])
    way_home = os.path.relpath(home, (folder.path / "failures").resolve())
    folder.write(portable.ORIGIN, [json.dumps(way_home)])
    trial.replay = shlex.join(["chaos", "run", short_path(folder.path / cause.file)])


def _as_yaml(
    scenario: Scenario,
    mode: str,
    faults: Sequence[Fault],
    cause: Cause,
    redactor: Redactor,
    home: Path,
) -> str:
    """Its paths start from the project, `home`, so that it can be committed as it is."""
    keys = scenario.as_written()
    if scenario.target in scenario.paths and scenario.root == str(
        project.default_root(scenario.target, home)
    ):
        del keys["root"]
    check = scenario.registry.checks.get(cause.finding.check)
    if check and check.unprompted:
        keys["expect"] = {check.name: True} | (keys.get("expect") or {})
    for key in ("name", "description", "known_failures", "faults", "durability", "explore"):
        keys.pop(key, None)
    # Checks that were turned off are dumped as null, which would read as "not stated".
    if expect := keys.pop("expect", None):
        expect = {name: False if value is None else value for name, value in expect.items()}
    services = {
        name: {key: value for key, value in settings.items() if (key, value) != ("kind", name)}
        for name, settings in keys.get("services", {}).items()
    }
    keys["services"] = services if any(services.values()) else list(services)
    references = SecretReferences(scenario, redactor)
    paths = {*scenario.paths, *(fault.starts_on for fault in faults if fault.starts_on)}
    if scenario.python and Path(scenario.python).is_relative_to(home):
        keys["python"] = portable.stated_from(home, scenario.python)
    keys = references.in_keys(_portable(keys | {"expect": expect}, paths, home))
    expect = keys.pop("expect")
    keys |= {"durability": mode, **_portable({"faults": references.in_faults(faults)}, paths, home)}
    keys["expect"] = expect
    stated = {key: value for key, value in keys.items() if value not in (None, [], {})}
    notes = [cause.finding.message, f"Fix: {cause.finding.fix}" if cause.finding.fix else ""]
    notes = [redactor.own_text(without_digests(note)) for note in notes]
    if file := references.file():
        # The scenario's own faults and known failures must not be inherited.
        extends = portable.stated_from(home, str(file))
        stated = {"extends": extends, **stated, "faults": keys["faults"], "known_failures": {}}
        notes.append("Values that hold a secret are read from the scenario that this extends.")
    elif references.values:
        notes.append(
            "Values that hold a secret are left out, and no scenario file has them. To replay "
            f"this, write them in: {', '.join(references.values)}."
        )
    yaml, text = YAML(pure=True), io.StringIO()
    yaml.width = 4096
    yaml.indent(sequence=4, offset=2)
    yaml.dump({key: _styled(value) for key, value in stated.items()}, text)
    lines = (line for note in notes for line in textwrap.wrap(printable(note), 96))
    return "".join(f"# {line}\n" for line in lines) + text.getvalue()


def _portable(keys: dict[str, Any], paths: set[str], home: Path) -> dict[str, Any]:
    def restated(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: restated(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(restated, value))
        is_path = isinstance(value, str) and value in paths and os.path.isabs(value)
        return portable.stated_from(home, value) if is_path else value

    return keys | {key: restated(keys[key]) for key in _WITH_PATHS if key in keys}


def _styled(value: Any) -> Any:
    if not isinstance(value, dict | list):
        return value
    styled: Any
    if isinstance(value, dict):
        styled = CommentedMap({key: _styled(item) for key, item in value.items()})
    else:
        styled = CommentedSeq(map(_styled, value))
    nested = isinstance(value, list) and any(isinstance(item, dict) for item in value)
    if len(str(value)) <= _ONE_LINE + 20 and not nested:
        styled.fa.set_flow_style()
    return styled
