"""What the harness and a worker say to each other, besides the worker's history events.

Both ends are this package, joined by a private socket pair, so they pickle. They may run on
different Pythons, so a message holds only plain data and the classes of this package.
Times are on the agent's clock, in seconds since the trial began.
"""

from __future__ import annotations

import pickle
import struct
from dataclasses import dataclass, field
from typing import Any

from graphchaos.formats.branches import Branch
from graphchaos.formats.confines import Confines
from graphchaos.formats.points import Point

CALL_HEADER = "x-graphchaos-call"  # Ties a request at the gate to the task that sent it.
SEAL_VARIABLE = "GRAPHCHAOS_SEAL"  # Names the seal's settings, for the agent's children.
LENGTH = struct.Struct("!I")
_PICKLE_PROTOCOL = 5


def frame(message: object) -> bytes:
    payload = pickle.dumps(message, _PICKLE_PROTOCOL)
    return LENGTH.pack(len(payload)) + payload


def unframe(buffer: bytearray) -> list[Any]:
    """Takes every whole message off the front of `buffer`."""
    messages = []
    while len(buffer) >= LENGTH.size:
        end = LENGTH.size + LENGTH.unpack_from(buffer)[0]
        if len(buffer) < end:
            break
        messages.append(pickle.loads(buffer[LENGTH.size : end]))
        del buffer[:end]
    return messages


def marked(text: str, root: int) -> str:
    """JSON that says, in white space after its first bracket, which guessed reply it is."""
    return text[0] + "\r\t" + f"{root:b}".replace("0", " ").replace("1", "\t") + "\r" + text[1:]


def marked_root(text: str) -> int | None:
    if text[1:3] != "\r\t":
        return None
    bits = text[3:].partition("\r")[0].replace(" ", "0").replace("\t", "1")
    return int(bits, 2) if bits and not bits.strip("01") else None


# From the harness.


@dataclass
class ProbeOrder:
    owner: str  # The plug-in, in words.
    install: str
    settings: Any
    service: str = ""
    fault: int = -1  # Its place in the trial's faults.
    ahead: bool = False  # A template can install it. A fork does so again if the settings differ.
    before_import: bool = False  # It is another's, and is promised that.


@dataclass
class Questions:
    """What the thread has asked and been told, for each process to hand on to the next."""

    places: dict[str, str] = field(default_factory=dict)  # By the interrupt's id.
    entries: dict[str, int] = field(default_factory=dict)  # Of `answer_script`, by place.

    def forget(self, turn: int) -> None:
        """An input that is sent again gets its answers again."""
        self.entries = {p: e for p, e in self.entries.items() if not p.startswith(f"{turn} ")}


@dataclass
class AgentServer:
    """What LangGraph's Agent Server would take from langgraph.json."""

    index: dict[str, Any] | None  # Its `store.index`.


@dataclass
class HttpRequest:
    """An input of an app, as it would come off the wire."""

    method: str
    target: str  # The path and the query.
    headers: list[tuple[bytes, bytes]]
    body: bytes


@dataclass
class Job:
    """The first message: all that a process needs to load the agent."""

    process: int
    origin: float  # time.monotonic() when the trial began.
    offset: float  # How far the agent's clock has jumped.
    shift_s: float  # How far its calendar is from the real one.
    fast: bool
    env: dict[str, str]
    seal: dict[str, Any]
    root: str
    import_path: list[str]
    graph: str
    invoke: str | None
    durability: str
    config: dict[str, Any]
    context: Any
    checkpointer: str | None
    checkpointer_url: str | None
    store: str | None
    store_url: str | None
    scratch: str
    answers: dict[str, Any]
    askers: dict[str, str]  # Interrupt id → the node that raised it, from earlier processes.
    breakers: str | dict[str, str] | None
    errors: str | None
    probes: list[ProbeOrder]
    watched: frozenset[str]  # The points at which to ask the harness what to do.
    lazy_writes: bool
    stretch_s: float  # The most by which to stretch the durations that the agent measures.
    survey: bool  # Report the graph's shape and the libraries that the agent imports.
    confines: Confines | None = None
    directed: bool = False  # The harness chooses which task goes on, with `LetGo`.
    stream: str | None = None
    answer_script: list[dict[str, Any]] = field(default_factory=list)
    questions: Questions = field(default_factory=Questions)
    entry: str | None = None  # If `graph` names one: app, function or script.
    server: AgentServer | None = None  # If the graph is named through langgraph.json.

    @property
    def package(self) -> str:
        """The graph's package, which is the agent's code even if it is installed."""
        return "" if ".py:" in self.graph else self.graph.partition(":")[0].partition(".")[0]


@dataclass
class TemplateOrder:
    """One step of the agent's start, for a template to do."""

    job: Job  # With stand-ins for what is a trial's own.
    step: str  # agent, graph or libraries
    name: str  # The graph's, in its file. The job may name another of that file's.
    per_trial: frozenset[str]  # Variables that the step must not read.
    stood_in: frozenset[str]  # Those that lead to the template's own folder.
    moves: bool  # The project has another path in each trial.
    modules: list[str] = field(default_factory=list)  # And `module:Class`, for a schema to build.
    barred: set[str] = field(default_factory=set)  # The packages to leave out.


@dataclass
class RunTurn:
    turn: int
    input: Any
    takeover: bool = False  # Another process began this turn…
    head: str | None = None  # …when this was the thread's latest checkpoint.


@dataclass
class ReopenTurn:
    turn: int
    head: str | None
    fault: int  # Its probe knows how.
    input: Any


@dataclass
class Finish:
    pass


@dataclass
class Ruling:
    """The answer to `Reached`, or to `Prompt`."""

    id: int
    hold: bool = False  # Wait for `Release`.
    delay_s: float = 0.0
    typed: str = ""


@dataclass
class Release:
    id: int
    fail_write: bool = False


@dataclass
class CancelTurn:
    pass


@dataclass
class WithholdAnswer:
    """Resume the interrupted thread with no answer, once."""


@dataclass
class RunSecondUser:
    pass


@dataclass
class FlushWrites:
    pass


@dataclass
class LetGo:
    id: int  # Of a `Waiting`.


@dataclass
class WakeSleeper:
    pass


@dataclass
class AskHeld:
    """The trial's time is up. Has the worker's scheduler kept anything waiting since then?"""

    since: float


@dataclass
class AskStack:
    """Native code has sent a request. Which lines of the user's code have led to that?"""


@dataclass
class BusyStack:
    digest: str | None  # None unless just one thread is busy in the user's code.


@dataclass
class AskLine:
    """A system call was refused. Where in the user's code is that thread, by its kernel's id?"""

    thread: int


@dataclass
class Jump:
    offset: float


@dataclass
class CallReply:
    call: int
    action: str  # return, run (the real work), raise or reset
    value: Any = None


@dataclass
class RestartService:
    """For a probe whose service runs under the agent's process."""

    service: str


@dataclass
class Parked:
    """No reply will come on this connection to a relay until the harness says so."""

    port: int  # The agent's end.
    call: int | None  # 0 if it is the server that waits. None once the reply has been sent.
    read: int  # How many of the connection's bytes the relay has taken.


# From the worker.


@dataclass
class Surveyed:
    nodes: list[str] = field(default_factory=list)
    edges: list[tuple[str, str, bool]] = field(default_factory=list)
    all_nodes: list[str] = field(default_factory=list)
    tools: list[str] = field(default_factory=list)
    tool_nodes: list[str] = field(default_factory=list)
    modules: list[str] = field(default_factory=list)


@dataclass
class Noted:
    """For whoever listens to the trial. It is not redacted, and is no part of the history."""

    what: str
    details: tuple[Any, ...]


@dataclass
class LoadFailed:
    message: str
    unsupported: bool = False  # It is this LangGraph that we do not fit, not the agent's fault.


@dataclass
class StaleTemplate:
    """A fork of this template would not behave as a new interpreter does."""

    reason: str
    libraries: list[str] = field(default_factory=list)  # The packages whose import this is about.
    in_base: bool = False  # It is about the first template, which all others are forked from.
    untouched: bool = False  # The process has done nothing yet, and waits to be replaced.


@dataclass
class TemplateReport:
    fit: bool  # To be forked.
    act: str | None = None  # Why not, unless a worker will meet the same and say so.
    culprits: list[str] = field(default_factory=list)  # The packages that were being imported.
    libraries: list[str] = field(default_factory=list)  # The modules that it had got to.
    has_factory: bool = False
    variables: list[str] = field(default_factory=list)  # Those that its libraries have read.


@dataclass
class CookiesSet:
    headers: list[str]  # The `Set-Cookie` headers of an app's reply.


@dataclass
class TurnHead:
    checkpoint: str | None


@dataclass
class Fired:
    t: float
    fault: int


@dataclass
class NotReopened:
    pass


@dataclass
class Reached:
    id: int
    point: Point


@dataclass
class Prompt:
    """The debugger has this to say, and wants a line from the user."""

    id: int
    text: str
    quit: bool = False


@dataclass
class BreakpointSkipped:
    source: str


@dataclass
class Called:
    """A request is about to leave for a service, or its connection was refused."""

    t: float
    call: int
    service: str
    method: str
    target: str
    node: str | None
    task: str | None
    source: str | None
    scheduled_writes: int
    timeout: float | None = None
    refused: bool = False
    arguments: dict[str, Any] | None = None  # These three are for a request that a probe makes.
    headers: dict[str, str] = field(default_factory=dict)
    performs: bool = False
    branch: Branch = ()
    slept_s: float | None = None


@dataclass
class Sending:
    """Who is about to use a connection to a relay. The relay decides what is a request."""

    service: str
    port: int  # The agent's end.
    node: str | None
    task: str | None
    source: str | None
    scheduled_writes: int
    timeout: float | None
    within: list[int]  # The calls whose real work this is.
    branch: Branch = ()


@dataclass
class CallClosed:
    t: float
    call: int
    received: int


@dataclass
class CallGivenUp:
    """Its caller has stopped waiting, though the connection stays open and the work may go on."""

    t: float
    call: int


@dataclass
class CallRan:
    call: int
    raised: bool
    # These are for work that has a reply of its own.
    status: int = 200
    body: bytes = b""
    applied: bool = True
    is_unknown: bool = False  # It failed, perhaps after it had been applied.


@dataclass
class CallDelegated:
    """The real work writes to a watched store, which then says what its effects were."""

    call: int


@dataclass
class Held:
    """The answer to `AskHeld`."""

    what: str | None


@dataclass
class SourceLine:
    """The answer to `AskLine`."""

    thread: int
    source: str | None


@dataclass
class Changed:
    """A file has been written by native code or another process, and so by no request."""

    t: float
    service: str
    path: str  # From the top of that service's data.
    node: str | None
    task: str | None
    source: str | None


@dataclass
class Leftover:
    """Work of the agent's that has outlived its turn."""

    kind: str  # a thread, a task or a timer
    source: str
    due: float | None  # When it goes on, if it waits only for the clock.
    endless: bool  # A heartbeat or a poller, between two of its rounds.
    is_librarys: bool = False  # A library set this timer in a turn, perhaps for a scheduled job.


@dataclass(frozen=True)
class Waiting:
    """A branch that is kept from its next step."""

    id: int
    branch: Branch
    kind: str  # start, call (to a service or the store), sleep, or busy (within a call)
    seconds: float = 0.0  # Of a sleep.


@dataclass
class Idle:
    """Every thread is waiting, and nothing in the process can wake one but a timer."""

    commands_seen: int
    calls_made: int
    waiting_on: dict[int, int]  # Call → the bytes of its reply received so far.
    next_timer: float | None
    sleeper_due: bool
    writing: bool  # A checkpoint write is under way.
    opaque: bool  # Something is going on that we cannot see, so time must not jump.
    handshakes: frozenset[str] = frozenset()  # The services with which one is under way.
    leftovers: list[Leftover] | None = None  # None until a turn has ended.
    waiting: list[Waiting] = field(default_factory=list)  # Only in a directed process.
    handed_over_at: float = 0.0  # When a thread or task last began, or one woke another.

    @property
    def stuck(self) -> bool:
        return self.next_timer is None and not self.opaque and not self.sleeper_due
