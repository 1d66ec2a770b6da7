"""A scenario: the agent, its services, the faults and what must hold."""

from __future__ import annotations

import dataclasses
import itertools
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, PrivateAttr, model_validator

from graphchaos.formats import limits
from graphchaos.formats.results import Answer
from graphchaos.formats.values import AnyCase, Duration, Invalid, Many, Spec, refuse_unknown_keys
from graphchaos.plugin.faults import Fault
from graphchaos.plugin.registry import Registry
from graphchaos.plugin.services import Service
from graphchaos.plugin.stores import PROJECT, PROJECT_FILES
from graphchaos.scenario.entry import EntryKind, kind_of
from graphchaos.scenario.expect import Observe
from graphchaos.scenario.plugged import AnyFault, ExpectSection
from graphchaos.scenario.services import Services
from graphchaos.scenario.variables import Variables

VERSION = 1
MODES = ("sync", "async", "exit")
OWN_MODE = "own"  # An entry or a command picks its own durability.
SERVERS = ("postgres", "redis", "valkey")
REPLY = "reply."  # Starts a variable of `poll.path`, or of an app's request.

Mode = Annotated[Literal["sync", "async", "exit", "own"], AnyCase]


def _version(version: int) -> int:
    if version != VERSION:
        raise Invalid(f"this graphchaos reads version {VERSION}, not {version}. Upgrade it.")
    return version


def _is_address(text: str) -> bool:
    return bool(re.fullmatch(r"[^/\s]+:([0-9]{1,5}|\*)|/.+", text))


def _address(text: str) -> str:
    if not _is_address(text):
        if re.fullmatch(r"(file|folder|program):[^\s\0][^\0]*", text):
            return text
        raise Invalid(
            f"'{text}' is not an address. Write host:port, or a Unix socket's path; "
            "or file:PATH, folder:PATH or program:NAME."
        )
    return text if text.startswith("/") else text.lower()


def _subject(text: str) -> str:
    """As people write a route, it may have a scheme, or its method in lower case."""
    if not text.split():
        raise Invalid("a subject cannot be empty")
    text = re.sub(r"\bhttps?://", "", " ".join(text.split()), count=1)
    return re.sub(r"(?i)^(get|post|put|patch|delete) (?=\S*[/*])", lambda m: m[0].upper(), text)


class Poll(Spec):
    path: str | None = Field(
        None,
        min_length=1,
        description="What to GET, with the same `headers`. `${reply.a.b}` is a value in the "
        "reply to the POST. Default: that reply's `Location` or "
        "`Operation-Location`.",
    )
    until: dict[str, Many[Any]] = Field(
        {},
        description="For a dotted path in the reply, the values that mean it has finished. "
        "Default: any 2xx but 202.",
    )
    every: Duration = Field(0.05, gt=0, description="The wait between polls.")
    if_lost: Annotated[Literal["fail", "resend"], AnyCase] = Field(
        "fail", description="What the client does if a restarted server answers 404 or 410."
    )


class Command(Spec):
    run: str | list[str] = Field(
        description="A shell line, or a list of arguments, that starts the server in the "
        "foreground. It must listen on 127.0.0.1 at `${port}`, which is also in "
        "`PORT`."
    )
    ready: str | None = Field(
        None,
        description="A path or URL that answers 2xx once it is up. Default: any answer to "
        "OPTIONS at `path`.",
    )
    path: str = Field("/", description="Where each input is POSTed, as JSON.")
    headers: Variables = Field({}, description="Sent with each input.")
    fails_if: Many[str] = Field(
        [],
        description="Texts that mark a 2xx reply as a failure. JSON escaping does not matter, "
        "but text that is split between a stream's events is not found.",
    )
    poll: Poll | None = Field(None, description="How to wait for a job that was only accepted.")


class ScriptedAnswer(Spec):
    node: str | None = Field(None, description="Only for this node's questions.")
    when: str | None = Field(None, description="Only for a question that holds this text.")
    answer: Any = Field(description="What interrupt() returns.")

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any) -> Any:
        refuse_unknown_keys(cls, data)
        return data  # Here null is an answer, and not a section left empty.


class Scenario(Spec):
    """A checked scenario. Its file paths are absolute."""

    version: Annotated[int, AfterValidator(_version)] = Field(
        VERSION, description="The version of the file format."
    )
    name: str = Field(
        "", description="Shown in reports, and a part of each trial's id. Default: the file's stem."
    )
    description: str = Field("", description="Shown in the report.")
    extends: str | None = Field(None, description="A scenario file whose keys this one inherits.")
    plugins: Many[str] = Field([], description="Python files that add faults, services or checks.")
    graph: str | None = Field(
        None,
        min_length=1,
        description="The agent, as `file.py:name`, `langgraph.json:name` or `module:name`.",
    )
    entry: str | None = Field(
        None,
        min_length=1,
        description="The app as it really runs, in place of `graph`: an ASGI app or a function, "
        "as `file.py:name` or `module:name`, or a script, as `file.py`.",
    )
    headers: Variables = Field({}, description="Sent with each request to an `entry`.")
    command: Command | None = Field(None, description="A server to test, in place of `graph`.")
    root: str | None = Field(
        None,
        description="The agent's working directory, which is on its import path. Default: the "
        "graph's project.",
    )
    python: str | None = Field(
        None,
        min_length=1,
        description="The environment or interpreter that runs the agent. Default: that of "
        "graphchaos.",
    )
    input: Any = Field(None, description="The input of the only turn. Default: `{}`.")
    inputs: Many[Any] | None = Field(
        None, min_length=1, description="The inputs of successive turns on one thread."
    )
    pause: Duration = Field(0.0, description="The wait between turns.")
    config: dict[str, Any] = Field(
        {}, description="The graph's config. Every trial gets a new `thread_id`."
    )
    context: Any = Field(
        None, description="The graph's context. Default: `{}` if it has a context schema."
    )
    invoke: Annotated[Literal["sync", "async"], AnyCase] | None = Field(
        None, description="How the graph is called. Default: `async` if the graph needs it."
    )
    answers: dict[str, Any] = Field(
        {},
        description="For each node (`inner` or `outer/inner`), what its `interrupt()` returns, "
        "however often it asks. Static breakpoints are continued.",
    )
    answer_script: Many[ScriptedAnswer] = Field(
        [], description="Answers to successive questions, each used once."
    )
    stream: Annotated[Literal["messages"], AnyCase] | None = Field(
        None,
        description="Streams the model's words as a chat client does, and records what it was "
        "shown.",
    )
    on_error: Annotated[Literal["fail", "resume", "retry", "continue"], AnyCase] = Field(
        "fail",
        description="What follows an unhandled exception. `resume` resumes in a new process and "
        "`retry` in the same one, up to 3 times. `continue` sends the next input.",
    )
    durability: Many[Mode] | None = Field(
        None,
        min_length=1,
        description="The modes to run under. Default: `own` for an entry or a command, which "
        "choose for themselves, and the other three for a graph.",
    )
    checkpointer: (
        Annotated[Literal["own", "sqlite", "memory", "postgres", "redis", "valkey"], AnyCase] | None
    ) = Field(
        None,
        description="The saver. A server's URL is in `CHECKPOINTER_URL`. All but `redis` keep "
        "the `serde` of the graph's own. Default: the graph's own, else `sqlite`.",
    )
    store: Annotated[Literal["own", "sqlite", "memory", "postgres", "none"], AnyCase] | None = (
        Field(None, description="The long-term store. Default: the graph's own, else `sqlite`.")
    )
    services: Services = Field(
        {}, description="What the agent calls: a list of kinds, or settings by name."
    )
    env: Variables = Field(
        {}, description="Variables for the agent, which inherits almost none of yours."
    )
    allow: Many[Annotated[str, AfterValidator(_address)]] = Field(
        [],
        description="Real addresses that the agent may reach: `host:port`, `host:*` or a Unix "
        "socket's path. Also a `file:` or `folder:` that it may change, and that is not judged; "
        "and a `program:` that may run where it cannot be confined.",
    )
    confine: bool = Field(
        True,
        description="Runs the agent in a private copy of `root`, from which it can change nothing "
        "else. With `false`, what it writes is real.",
    )
    explore: Many[str] | None = Field(
        None, min_length=1, description="The families for `chaos explore`. Default: `all`."
    )
    assume: dict[Annotated[str, AfterValidator(_subject)], Annotated[Answer, AnyCase]] = Field(
        {},
        description="For a route, file or table, what a repeat or a loss of it means. Those in "
        "the root's `chaos.yaml` are added.",
    )
    observe: Observe = Field(
        default_factory=Observe, description="Where the checks find things in the graph's state."
    )
    faults: Many[AnyFault] = Field([], description="A list of what goes wrong.")
    expect: ExpectSection = Field(
        {}, validate_default=True, description="The checks to turn on, set or turn off."
    )
    known_failures: dict[
        Annotated[Literal["sync", "async", "exit", "own", "all"], AnyCase], Many[str]
    ] = Field({}, description="For a mode, or `all`, the checks that must fail in it.")
    seed: int = Field(0, description="Seeds the fakes' content and `probability`.")
    timeout: Duration = Field(
        60.0,
        gt=0,
        description="The longest that a trial may take on the agent's clock, not counting "
        "restarts and `pause`.",
    )
    start_timeout: Duration = Field(
        limits.START_TIMEOUT_S,
        gt=0,
        description="The longest that the agent may take to start, its import included.",
    )
    clock: Annotated[Literal["real", "fast"], AnyCase] = Field(
        "real",
        description="`fast` skips the waits while the agent is idle. A command keeps real time.",
    )

    _file: Path | None = PrivateAttr(None)
    _paths: frozenset[str] = PrivateAttr(frozenset())

    @property
    def file(self) -> Path | None:
        return self._file

    @property
    def paths(self) -> frozenset[str]:
        """Those of its values that name a file or a folder, and were made absolute."""
        return self._paths

    @property
    def registry(self) -> Registry:
        return self.expect.plugins

    @property
    def addresses(self) -> list[str]:
        return list(filter(_is_address, self.allow))

    @property
    def allowed_programs(self) -> list[str]:
        return [each.partition(":")[2] for each in self.allow if each.startswith("program:")]

    @property
    def allowed_paths(self) -> list[str]:
        """Absolute paths and globs."""
        paths = (e.partition(":")[2] for e in self.allow if e.startswith(("file:", "folder:")))
        return [os.path.realpath(Path(self.root or ".", os.path.expanduser(p))) for p in paths]

    @property
    def project_service(self) -> str:
        """The name of the service that watches whatever in the copy no other service names."""
        names = (PROJECT + "_" * count for count in itertools.count())
        return next(name for name in names if name not in self.services)

    @property
    def turns(self) -> list[Any]:
        return self.inputs or [{} if self.input is None else self.input]

    @property
    def target(self) -> str | None:
        """What our worker loads: the graph or the entry. None for a command."""
        return self.graph or self.entry

    @property
    def entry_kind(self) -> EntryKind | None:
        return kind_of(self.entry, self.turns) if self.entry else None

    @property
    def setup_turns(self) -> set[int]:
        requests = enumerate(self.turns, 1) if self.entry_kind == "app" else ()
        return {turn for turn, request in requests if request.get("setup")}

    @property
    def manifest(self) -> Path | None:
        """The langgraph.json that names its graph, which therefore runs as on the Agent Server."""
        where = (self.graph or "").rpartition(":")[0]
        return Path(where) if where.endswith(".json") else None

    @property
    def modes(self) -> list[str]:
        default = [OWN_MODE] if self.command or self.entry else list(MODES)
        return list(dict.fromkeys(map(str, self.durability or default)))

    def services_under(self, faults: Iterable[Fault]) -> dict[str, Service]:
        """Its own, its project's files, and any that a graph has anyway and these faults name."""
        implied = self.registry.implied if self.target else {}
        named = (name for fault in faults for name in fault.service_names if name in implied)
        more = {name: implied[name](kind=name) for name in named if name not in self.services}
        return (
            self.services | more | ({self.project_service: PROJECT_FILES} if self.confine else {})
        )

    def thorough(self) -> Scenario:
        """With the checks that can judge unprompted."""
        copy = self.model_copy()
        vars(copy)["expect"] = dataclasses.replace(self.expect, thorough=True)  # It stays unstated.
        return copy

    def known_in(self, mode: str) -> list[str]:
        """The checks that are expected to fail in `mode`."""
        listed = self.known_failures.items()
        return sorted({check for key, checks in listed if key in (mode, "all") for check in checks})
