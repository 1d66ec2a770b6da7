"""The events of a history. These are the run folder's format: only add fields, with defaults.

`t` is seconds on the agent's clock since the trial began. Processes and turns count from 1;
turn 0 is the time before the first one. A `source` is a place in the user's code, `file:line`.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any, ClassVar

from graphchaos.formats.points import Point

EVENT_TYPES: dict[str, type[Event]] = {}
UNSEEN = "UNSEEN"  # The method of a write that was noticed afterwards. Process 0 is nobody known.
ENTRY_TASK = "entry"  # The key of the task that stands for an entry's own code.


@dataclass(kw_only=True)
class Event:
    type: ClassVar[str]

    t: float = 0.0
    process: int = 0
    turn: int = 0

    def __init_subclass__(cls, type: str) -> None:
        cls.type = type
        EVENT_TYPES[type] = cls


@dataclass(kw_only=True)
class TrialStarted(Event, type="trial_started"):
    wall: float  # Seconds since the epoch at t = 0.
    clock: str
    thread: str


@dataclass(kw_only=True)
class TrialEnded(Event, type="trial_ended"):
    timed_out: bool = False


@dataclass(kw_only=True)
class ProcessStarted(Event, type="process_started"):
    calendar_s: float = 0.0  # How far its calendar was moved from that of the trial.


@dataclass(kw_only=True)
class ProcessReady(Event, type="process_ready"):
    """The agent is loaded. The time since `ProcessStarted` is ours, not the agent's."""

    saver: str | None = None  # The checkpointer's class.
    volatile: bool = False  # It keeps its checkpoints in memory.
    is_ours: bool = False  # We gave the graph that checkpointer.
    invoke: str | None = None
    channels: list[str] = field(default_factory=list)  # The keys that the state can have.
    unsaved: list[str] = field(default_factory=list)  # Those that no checkpoint holds, by design.


@dataclass(kw_only=True)
class ProcessEnded(Event, type="process_ended"):
    code: int  # Negative for a signal.
    cause: str  # stopped (by us, at the end), killed, terminated or crashed
    output: str = ""


@dataclass(kw_only=True)
class TurnStarted(Event, type="turn_started"):
    # input, or after a restart: answer (a stored interrupt), resume, scratch; again, if an entry
    # is sent the same input; or the fault that runs the turn again.
    how: str
    call: str = ""  # What an entry was sent, such as `POST /claims`.


@dataclass(kw_only=True)
class TurnEnded(Event, type="turn_ended"):
    state: Any = None
    error: str | None = None  # Type and message of the exception, if it raised.
    traceback: str | None = None
    source: str | None = None
    node: str | None = None
    status: int | None = None  # Of an app's reply. The state is then that reply's content.
    streamed: bool = False  # That reply was sent in pieces, with no stated length.


@dataclass(kw_only=True)
class GraphRun(Event, type="graph_run"):
    """An entry's own code runs a graph."""

    how: str  # With an input, to resume, or with the answer to an interrupt.
    thread: str | None = None  # A digest of the thread's id.
    saver: str | None = None  # The checkpointer's class.
    volatile: bool = False  # It keeps its checkpoints in memory.
    durability: str = "async"
    source: str | None = None


@dataclass(kw_only=True)
class GraphWaits(Event, type="graph_waits"):
    """A graph that an entry ran has stopped at an interrupt or a breakpoint."""


@dataclass(kw_only=True)
class GraphRaised(Event, type="graph_raised"):
    """An error left a graph that an entry ran. The entry's code may yet catch it."""

    error: str
    traceback: str
    source: str | None = None
    node: str | None = None


@dataclass(kw_only=True)
class TurnCancelled(Event, type="turn_cancelled"):
    """The caller stopped the run, which neither returned nor raised."""


@dataclass(kw_only=True)
class TurnAbandoned(Event, type="turn_abandoned"):
    """The caller leaves the turn unfinished, and sends the next input, or this one again."""

    sent_again: bool = False


@dataclass(kw_only=True)
class Shown(Event, type="shown"):
    """A piece of an assistant's message reached a client that streams messages."""

    id: str
    text: str
    node: str | None = None


@dataclass(kw_only=True)
class Echoed(Event, type="echoed"):
    """A node handed back the items that a list held, and the list's reducer added them again."""

    node: str
    channel: str
    count: int


@dataclass(kw_only=True)
class NodeStarted(Event, type="node_started"):
    node: str
    task: str  # The same for the same piece of work in a turn, in whichever process.
    source: str | None = None


@dataclass(kw_only=True)
class NodeEnded(Event, type="node_ended"):
    node: str
    task: str
    status: str  # ok, error, interrupted or cancelled
    error: str | None = None


@dataclass(kw_only=True)
class ToolStarted(Event, type="tool"):
    tool: str
    node: str | None = None


@dataclass(kw_only=True)
class Branched(Event, type="branched"):
    """Tasks, or the calls of one `ToolNode`, that are free to run in any order."""

    branches: list[str]  # Such as `outer/worker[2]`.
    ranks: list[list[int]]  # Of each: an order that does not depend on names.
    step: int


@dataclass(kw_only=True)
class StoreCall(Event, type="store_call"):
    """The long-term store has done this."""

    operation: str  # get, put, delete, search or list_namespaces
    arguments: dict[str, Any]  # namespace (its parts joined by `/`), key and value
    volatile: str | None = None  # The store's class, if it keeps its items in memory.
    node: str | None = None
    branch: str = ""
    source: str | None = None
    is_request: bool = False  # A fault is aimed at the store, so the call went through a gate.
    in_batch: bool = False  # It came in one call with the one before it.
    is_last: bool = False  # The limit is reached, and later calls are not recorded.

    @property
    def item(self) -> str:
        """For a search, the namespace alone."""
        return "/".join(filter(None, (self.arguments["namespace"], self.arguments["key"])))

    @property
    def value(self) -> Any:
        return self.arguments["value"]

    @property
    def writes(self) -> bool:
        return self.operation in ("put", "delete")


@dataclass(kw_only=True)
class CacheHit(Event, type="cache_hit"):
    node: str


@dataclass(kw_only=True)
class Interrupted(Event, type="interrupted"):
    node: str
    id: str
    place: str = ""  # Its turn, task and number in the task, which no restart changes.


@dataclass(kw_only=True)
class Answered(Event, type="answered"):
    """The caller answers a question. An answer may be a secret, so it goes by its number."""

    node: str
    question: Any
    answer: int | None
    place: str = ""
    entry: int | None = None  # The entry of `answer_script` that this uses up.


@dataclass(kw_only=True)
class AnswerRead(Event, type="answer_read"):
    """`interrupt()` returned."""

    node: str
    question: Any
    answer: int | None  # None if it is none of the scenario's answers.
    source: str | None = None


@dataclass(kw_only=True)
class Write(Event, type="write"):
    """A checkpoint, or one task's pending writes. `t` is when it ended."""

    name: str  # checkpoint:STEP or writes:NODE
    duration_s: float
    error: str | None = None
    number: int = 0  # Its place among the writes that its invocation scheduled, from 1.
    # The id of a checkpoint's parent, or of the checkpoint that pending writes belong to. None for
    # those that are still read once that has a child, as a `DeltaChannel`'s are.
    follows: str | None = None
    task: str | None = None  # Of pending writes.

    @property
    def is_checkpoint(self) -> bool:
        return self.name.startswith("checkpoint:")


@dataclass(kw_only=True)
class PointReached(Event, type="point"):
    name: str
    request: int | None = None  # For a service point.
    scheduled_writes: int = 0  # Since this invocation began. With none, none can be lost.
    waiting_tasks: int = 0  # They are ready, and start once this one waits.
    touches: int = 0  # Not at a service's point: the process's sleeps, file writes and commits.

    @property
    def at(self) -> Point:
        return Point.named(self.name)


@dataclass(kw_only=True)
class BreakerSeen(Event, type="breaker"):
    service: str
    state: str  # closed, open or half-open
    task: str | None = None  # None when read from the state at the end of a turn.


@dataclass(kw_only=True)
class Logged(Event, type="logged"):
    """A task wrote to the error log that `observe.errors` names."""

    node: str
    task: str
    entries: list[Any]  # Those that it did not have in its input.
    carried: list[Any] = field(default_factory=list)  # Those that it had, and wrote as well.


@dataclass(kw_only=True)
class Printed(Event, type="printed"):
    """The user's code printed or logged something. Its text is in the process's output alone."""

    stack: str  # The user's lines that led to it.
    is_alarm: bool = False  # It is a warning or worse, or came while an exception was handled.


@dataclass(kw_only=True)
class Caught(Event, type="caught"):
    """An exception came to an `except` of the user's. Only a traced run has these."""

    source: str
    chain: int  # Equal for an exception and those that are raised while it is handled.


@dataclass(kw_only=True)
class Drew(Event, type="drew"):
    """The user's code first made a random choice among few. Only a second baseline has this."""

    source: str


@dataclass(kw_only=True)
class Connected(Event, type="connected"):
    """The agent connected to a Postgres or Redis service as it started."""

    service: str


@dataclass(kw_only=True)
class Read(Event, type="read"):
    """A node read from a Postgres or Redis service, for the first time in the trial."""

    service: str
    node: str


@dataclass(kw_only=True)
class Shared(Event, type="shared"):
    """A global of the user's still holds the second user's data, after that user's run."""

    name: str
    source: str | None = None


@dataclass(kw_only=True)
class Exposed(Event, type="exposed"):
    """A service may hand the second user's data to anyone, as a shared table does."""

    service: str


@dataclass(kw_only=True)
class Request(Event, type="request"):
    id: int
    service: str
    method: str
    path: str
    query: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    body: str = ""
    # Equal for the same request. None if a link fault kept it from the gate.
    fingerprint: str | None = None
    key: str | None = None  # A digest of its idempotency key.
    offered_key: str | None = None  # A digest of one that it carries, honoured or not.
    key_implied: bool = False  # The service made that key from the request's content.
    credentials: int = 0  # Equal for requests to a service that carry the same keys and tokens.
    node: str | None = None
    task: str | None = None
    source: str | None = None
    unanswered_tool_calls: list[str] = field(default_factory=list)
    history_flaw: str | None = None  # Why a model's provider refuses its messages.
    errors_told: int = 0  # To a model: the tool results that report an error.
    only_reads: bool = False  # The service is sure that it leaves no trace.
    external: bool = False  # It came from native code or another program, not from a worker.
    stack: str | None = None  # For such a read in a baseline: a digest of the lines behind it.
    branch: str = ""
    slept_s: float | None = None  # What its task last asked to sleep for, since its last request.
    mixed_in: str = ""  # The part of it that holds the second user's data, such as `its body`.

    @property
    def route(self) -> tuple[str, str]:
        """Its method, and its path without the ids."""
        return self.method, re.sub(r"[^/]*\d[^/]*", "*", self.path)


@dataclass(kw_only=True)
class Response(Event, type="response"):
    """What the gate sent. A request that was never answered has none."""

    request: int
    status: int | None  # None for a reset.
    body: str = ""
    spoiled: str | None = None  # reset, or how it was corrupted
    retry_after_s: float | None = None
    replayed: bool = False
    streamed: bool = False  # It was sent in pieces.


@dataclass(kw_only=True)
class Hangup(Event, type="hangup"):
    """The client gave up on a request, or lost its connection, before it had the reply."""

    request: int


@dataclass(kw_only=True)
class Effect(Event, type="effect"):
    request: int
    service: str
    operation: str
    identity: dict[str, Any]
    stored: bool = False  # A part of what the service kept at the end. `request` last wrote it.
    guess: str = ""  # `guessed` or `unsure`, if nobody has confirmed that it is an effect.
    opaque: bool = False  # It is a file that we cannot read, known only by its digest.
    subject: str = ""  # What `assume` calls it.
    likely: str = ""  # The answer that its words suggest. That may raise a question, and no more.
    outcome: str = "ok"  # Or `unknown`.
    replaces: str = ""  # Effects with the same one here overwrite each other.
    undoes: bool = False
    content: Any = None  # Such as a mail's text.
    serials: list[int] = field(default_factory=list)  # The numbers that sequences gave it.
    expires: bool = False

    @property
    def is_counted(self) -> bool:
        return self.outcome == "ok" and not self.expires


@dataclass(kw_only=True)
class Outlet(Event, type="outlet"):
    """A task started a program, or wrote something real in a trial that is not confined."""

    kind: str  # file, sqlite, postgres or program
    subject: str  # A path, an address or a program's name.
    how: str  # made, written, appended, removed, committed or started
    node: str
    task: str
    source: str | None = None
    within: str | None = None  # The service whose real function did it.


@dataclass(kw_only=True)
class Tokens(Event, type="tokens"):
    request: int
    service: str
    model: str
    input: int
    output: int


@dataclass(kw_only=True)
class FaultFired(Event, type="fault"):
    fault: int  # Its place in the trial's faults, from 0.
    label: str
    service: str | None = None
    request: int | None = None
    point: str | None = None


@dataclass(kw_only=True)
class FaultWindow(Event, type="window"):
    fault: int
    service: str
    open: bool


@dataclass(kw_only=True)
class Signal(Event, type="signal"):
    name: str  # KILL or TERM
    point: str | None = None  # None for the SIGKILL that ends a grace period.


@dataclass(kw_only=True)
class Doubt(Event, type="doubt"):
    """The harness kept the agent from running as it would, so the trial cannot pass."""

    reason: str  # undeclared_address, unanswered_interrupt, unhandled_request, …
    message: str
    subject: str | None = None  # Such as the address.
