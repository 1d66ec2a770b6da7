"""Takes out of a process's job what is its trial's own, so that a template can do the rest once."""

from __future__ import annotations

import dataclasses
import functools
import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from graphchaos.formats.protocol import SEAL_VARIABLE, Job, ProbeOrder
from graphchaos.processes.stock import STAND_IN, Plan
from graphchaos.trial.confinement.addresses import AddressRules
from graphchaos.trial.confinement.supervisor import Supervisor

_FOLDERS = ("HOME", "TMPDIR", "TEMP", "TMP")
_WITHHELD = "graphchaos-withheld"  # Native code that reads it finds no trial's server.


def plan(job: Job, thread: str, per_trial: set[str], alias_ports: list[int]) -> Plan:
    """`per_trial` are the variables that differ in each trial, though they lack its thread id."""
    limits = job.confines
    swaps = {limits.top: ""} if limits else {}
    stood_in = {SEAL_VARIABLE, "PYTHONPATH", *(_FOLDERS if limits else ())}
    varying = (per_trial | {name for name, value in job.env.items() if thread in value}) - stood_in
    common = {
        "env": job.env | dict.fromkeys(varying, _WITHHELD),
        "seal": {},
        "probes": [order for order in job.probes if order.ahead],
        **{name: getattr(job, name) for name in ("root", "import_path", "graph", "scratch")},
    }
    common = _swapped(common, swaps | {thread: STAND_IN})
    level = limits and (limits.level, *limits.programs)
    # The graphs of one file share its import.
    alike = common | {"graph": common["graph"].rpartition(":")[0]}
    return Plan(
        key=(repr(alike), level, job.entry),
        place=(repr([alike[name] for name in ("graph", "import_path")]), level),
        env=common["env"],
        graph=common["graph"],
        job=functools.partial(_job, job, common, thread, alias_ports),
        per_trial=frozenset(varying),
        stood_in=frozenset(stood_in),
        moves=bool(limits and limits.workplace != limits.root),
        supervise=_supervised if limits and limits.supervisor else None,
    )


def needs_its_own_import(job: Job, thread: str) -> bool:
    """Another's probe is promised its turn before the import, with this trial's settings."""
    return any(
        order.before_import and (not order.ahead or thread in repr(order.settings))
        for order in job.probes
    )


def _job(job: Job, common: dict[str, Any], thread: str, alias_ports: list[int], name: str) -> Job:
    job = dataclasses.replace(job, **_swapped(common, {STAND_IN: name}), config={}, context=None)
    Path(job.scratch).mkdir()
    # For a child that is given a copy of the variables that was made at import.
    seal = {"allow": [f"localhost:{port}" for port in alias_ports], "log": "/dev/null"}
    Path(job.env[SEAL_VARIABLE]).write_text(json.dumps(seal))
    if limits := job.confines:
        # It reads the project itself, and so may write only in a folder of its own.
        folder, level = limits.folder.replace(thread, name), limits.level
        level = "landlock" if level == "namespaces" else level
        job.confines = dataclasses.replace(
            limits, level=level, folder=folder, top=f"{folder}/copy", allowed=[]
        )
    return job


def _swapped(value: Any, swaps: dict[str, str]) -> Any:
    if isinstance(value, str):
        return functools.reduce(lambda text, swap: text.replace(*swap), swaps.items(), value)
    if isinstance(value, dict):
        return {key: _swapped(each, swaps) for key, each in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_swapped(each, swaps) for each in value)
    if isinstance(value, ProbeOrder):
        return dataclasses.replace(value, settings=_swapped(value.settings, swaps))
    return value


@contextmanager
def _supervised(job: Job) -> Iterator[list[object]]:
    assert job.confines is not None
    limits = job.confines
    refusals: list[object] = []
    limits.supervisor = f"\0graphchaos-{uuid.uuid4()}"
    rules = AddressRules({"allow": [], "services": {}}, [], limits.lookups)
    supervisor = Supervisor(limits, rules, lambda answer, _: refusals.append(answer))
    try:
        yield refusals
    finally:
        supervisor.close()
