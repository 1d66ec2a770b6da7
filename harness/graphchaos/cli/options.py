"""The arguments that several commands share."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from graphchaos.runs.options import Options

Out = Annotated[
    Path | None, Option(metavar="DIR", help="The run folder, in place of chaos-runs/<time>.")
]
Durability = Annotated[
    list[str] | None,
    Option(metavar="MODE", help="Only these modes: sync, async or exit. Repeat it, or use commas."),
]
Jobs = Annotated[
    int | None, Option(metavar="N", help="Trials at a time. Default: cores + 2, at most 16.")
]
Seed = Annotated[int | None, Option(metavar="N", help="In place of the scenario's seed.")]
Clock = Annotated[
    str | None,
    Option(metavar="real|fast", help="In place of the scenario's clock. fast skips waits."),
]
Isolation = Annotated[
    str | None, Option(metavar="fork|spawn", help="Warm or cold processes. Default: fork on Linux.")
]
Network = Annotated[
    str,
    Option(
        metavar="auto|toxiproxy|docker|direct",
        help="auto takes TOXIPROXY_URL, else toxiproxy-server on PATH, else direct, "
        "under which a link fault is inconclusive.",
    ),
]
Shard = Annotated[str | None, Option(metavar="I/N", help="Run one of N shares of the trials.")]
BaselineFile = Annotated[
    Path | None, Option(metavar="FILE", help="Fail only on what is worse than in this run.")
]
Slowdown = Annotated[
    float | None, Option(metavar="RATIO", help="Also fail if a recovery is this many times slower.")
]
Cluster = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run trials on this Dask scheduler.")
]
Targets = Annotated[
    list[str] | None,
    Argument(
        metavar="[PATH]...",
        help="Scenarios, folders of them, or FILE.py:NAME. Default: this project's graphs.",
    ),
]
Python = Annotated[
    str | None,
    Option(metavar="PATH", help="The agent's environment. With no scenario, default: .venv."),
]
Unconfined = Annotated[
    bool, Option("--unconfined", help="Let the agent change real files, and not a copy.")
]
ShowOutput = Annotated[bool, Option("--show-output", help="Print what the agent prints and logs.")]
Pdb = Annotated[
    bool, Option("--pdb", help="Stop at breakpoint() and on an error. One job, and no timeout.")
]
Verbose = Annotated[
    bool, Option("--verbose", "-v", help="Also print the proof of each finding, and the crash map.")
]
AsJson = Annotated[
    bool, Option("--json", help="Print one JSON object. All other output goes to stderr.")
]


def options_from(arguments: dict[str, Any]) -> Options:
    given = {name: arguments.get(name) for name in Options.__dataclass_fields__}
    return Options(**{name: value for name, value in given.items() if value is not None})
