"""results.json. This is the run folder's format: only add fields, and give them defaults."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

FORMAT = 1
Verdict = Literal["pass", "fail", "inconclusive", "skipped"]
Outcome = Literal["recovered", "degraded", "failed"]
Answer = Literal["once", "keyed", "repeatable", "harmless"]
EXIT_CODES: dict[Verdict, int] = {"pass": 0, "fail": 1, "inconclusive": 3, "skipped": 3}


class _Record(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Citation(_Record):
    event: int  # Its line in the trial's history, from 0.
    t: float
    text: str


class Finding(_Record):
    check: str
    message: str  # What happened.
    expected: str = ""
    fix: str = ""
    service: str | None = None
    node: str | None = None
    source: str | None = None  # The user's file:line.
    blame: str | None = None  # The line at fault, such as an `except`, if that is another one.
    evidence: list[Citation] = []
    title: str = ""  # The harm in one line, with no values of this trial.
    why: str = ""  # Its cause, where the history shows one.
    code: str = ""  # Tells apart the causes that one check can find at one place.
    guessed: str = ""  # The subject, if nobody has confirmed that it must happen once.
    known: bool = False  # Listed in known_failures, so it does not fail the trial.

    @property
    def cause(self) -> tuple[str, str | None, str | None]:
        """What a baseline and a replay know it by."""
        return self.check, self.service, self.node


class Question(_Record):
    """An operation was repeated or lost, and nobody has said whether that does harm."""

    subject: str  # As `assume` names it.
    guess: Answer
    happened: str
    source: str | None = None

    @property
    def text(self) -> str:
        where = f" at {self.source}" if self.source else ""
        advice = "Say under `assume` in chaos.yaml whether that does harm"
        return f"{self.subject} {self.happened}{where}. {advice}. Our guess is `{self.guess}`."


class Case(_Record):
    """What a trial was judged against, so that it can be judged again. Each name is a history."""

    baseline: list[str]  # Two runs, and one on another date if that was needed.
    alternative: list[str] = []  # Of an older graph, or without the turns that were abandoned.
    control: str | None = None  # With only the faults whose failures the agent reported.
    thorough: bool = False  # The checks that need no prompting were on.
    on_error: str | None = None  # Where the search, and not the scenario, chose it.


class Excerpt(_Record):
    """The user's code around a finding's `source`, with its secrets taken out."""

    source: str
    place: str  # The same, from the folder that the run was started in.
    lines: list[tuple[int, str]]  # Each with its number.
    marked: list[int]  # The numbers of the statement itself.
    key: str = ""  # Code that would send an idempotency key from there, in the user's own names.


class TokenUse(_Record):
    input: int = 0
    output: int = 0
    wasted: int = 0  # Spent on a request that had been paid for already.
    cost: float | None = None  # Null without `prices`.
    wasted_cost: float | None = None


class Trial(_Record):
    """One run of the agent, judged. A figure that was not observed is null."""

    id: str
    scenario: str
    durability: str
    baseline: bool = False
    explored: bool = False  # `explore` added its last faults.
    label: str = ""  # Its faults, in words.
    when: str = ""  # What they did, as a user would say it.
    checks: list[str] | None = None  # Of a baseline: those that a whole search has on.
    faults: list[dict[str, Any]] = []  # As in a scenario, with `fired`: how often each struck.
    verdict: Verdict
    findings: list[Finding] = []
    reasons: list[str] = []  # Why it is inconclusive or skipped.
    questions: list[Question] = []  # The text of each is among the reasons.
    effects: dict[str, int] = {}
    duplicates: dict[str, int] = {}  # Applications beyond the right number.
    lost: dict[str, int] = {}
    extra: list[str] = []  # Effects that the baseline lacks and that are no finding, in words.
    dropped: list[str] = []  # What a degraded trial went without, in words.
    warnings: list[str] = []  # What may be wrong with the agent, but may be meant.
    content: list[str] | None = None  # A baseline's effects in words, less what varies by itself.
    requests: dict[str, int] = {}
    node_runs: dict[str, int] = {}
    tool_runs: dict[str, int] = {}
    breaker_trips: dict[str, int] | None = None
    kills: int = 0
    restarts_from_scratch: int = 0
    outcome: Outcome | None = None  # Null if the agent never ran.
    recovery_s: float | None = None
    duration_s: float | None = None
    checkpoint_writes: int | None = None  # Checkpoints and pending writes.
    checkpoint_s: float | None = None
    redone: int | None = None  # Runs of tasks that had finished already.
    redone_s: float | None = None
    tokens: dict[str, TokenUse] | None = None  # By model.
    history: str | None = None  # Relative to the run folder.
    second_history: str | None = None  # A baseline runs twice.
    shifted_history: str | None = None  # A run with no faults on another date, if one was needed.
    replay: str | None = None  # The command that runs it again.
    # It was not run. That trial left the same crash state, and lends it its verdict and history.
    same_as: str | None = None
    case: Case | None = None

    @property
    def doubts(self) -> list[str]:
        """The reasons that no answer would settle."""
        asked = {question.text for question in self.questions}
        return [reason for reason in self.reasons if reason not in asked]


class Graph(_Record):
    nodes: list[str]
    edges: list[tuple[str, str, bool]]  # From, to, conditional.
    all_nodes: list[str] = []  # With those of subgraphs, named as in a point.
    tools: list[str] = []
    tool_nodes: list[str] = []  # Those that hold the tools.


class Unreached(_Record):
    """What no trial of a scenario ran or called, and so what a pass says nothing about."""

    nodes: list[str] = []
    tools: list[str] = []
    services: list[str] = []


class ScenarioRecord(_Record):
    name: str
    description: str = ""
    file: str | None = None
    modes: list[str] = []
    seed: int = 0
    clock: str = "real"
    services: dict[str, str] = {}  # Name → kind.
    must_be_called: list[str] = []  # Services with effects that `expect` does not count.
    standby: list[str] = []  # Services that are called only after a failure.
    known_failures: dict[str, list[str]] = {}  # Mode → checks.
    entry: str | None = None  # The app, function or script, if the scenario has one.
    graph: Graph | None = None
    unreached: Unreached | None = None
    worked_out_for: str | None = None  # The graph's name, if nobody wrote this scenario.
    keys: dict[str, Any] | None = None  # The scenario itself, less its secrets, for the judge.


class Cause(_Record):
    """One bug that `explore` found, with every trial that shows it."""

    finding: Finding  # From the smallest trial.
    trial: str  # The id of that trial.
    trials: list[str]
    summary: str
    file: str | None = None  # The saved scenario, relative to the run folder.
    replays: bool | None = None  # Whether it failed the same way a second time.


CellState = Literal["safe", "duplicated", "lost", "stuck", "failed", "inconclusive", "untried"]


class Cell(_Record):
    state: CellState
    trial: str | None = None


class CrashRow(_Record):
    point: str
    nth: int = 1
    # By column. A point that a mode does not have has no cell.
    cells: dict[str, Cell] = {}


class Exploration(_Record):
    scenario: str
    depth: int = 1
    planned: int = 0
    plan: str | None = None  # A shard's digest of the single faults that all the shards divide.
    untried: list[str] = []  # What the budget left out, as "mode: faults".
    repeats: int = 0  # How many were not planned, since an earlier scenario had the same.
    columns: list[str] = []  # "sync landed", "sync lost", "sync term", …
    crash_map: list[CrashRow] = []  # In the order of the run.
    causes: list[Cause] = []


class Brief(_Record):
    """One bug of the whole run, however many checks, faults and scenarios show it."""

    title: str
    check: str
    source: str | None = None  # The line to change.
    seen_at: str | None = None  # Where the harm showed, if that is another line.
    when: str = ""
    why: str = ""
    fix: str = ""
    modes: list[str] = []
    is_common: bool = False  # Nearly every agent has it.
    trials: list[str] = []  # The ids of those that show it, the plainest first.
    replay: str | None = None


class Verified(_Record):
    """What became of a bug of an earlier run."""

    title: str
    source: str | None = None
    state: Literal["fixed", "still failing", "hidden", "inconclusive"]
    why: str = ""


class Change(_Record):
    """One difference from the baseline run."""

    kind: Literal["worse", "inconclusive", "better", "note"]
    scenario: str
    durability: str | None = None
    trial: str | None = None
    message: str


class Comparison(_Record):
    against: str
    verdict: Verdict
    changes: list[Change] = []


class Run(_Record):
    format: int = FORMAT
    verdict: Verdict
    network: str
    command: str = "run"  # run, explore or verify
    complete: bool = True  # False if it was interrupted, or a shard is missing.
    shard: str | None = None  # I/N
    started: str = ""  # ISO 8601
    duration_s: float | None = None
    isolation: str | None = None
    confinement: str | None = None  # Its level. Null if every scenario has `confine: false`.
    versions: dict[str, str] = {}
    warnings: list[str] = []
    problems: list[str] = []  # What keeps the whole run from passing.
    tested: list[str] = []  # What was taken as the agent, where nobody wrote a scenario.
    guesses: list[str] = []  # What was assumed about services, where nobody wrote a scenario.
    questions: list[Question] | None = None  # Null in a run from before there were any.
    worked_out: list[str] = []  # The scenarios that were saved, relative to the run folder.
    scenarios: list[ScenarioRecord] = []
    trials: list[Trial] = []
    explorations: list[Exploration] = []
    excerpts: list[Excerpt] = []
    comparison: Comparison | None = None
    briefs: list[Brief] = []  # The worst harm first.
    verified: list[Verified] = []

    @property
    def final_verdict(self) -> Verdict:
        """With a baseline, only what got worse counts. For `verify`, only the earlier bugs do."""
        states = {each.state for each in self.verified}
        if states & {"still failing", "hidden"}:
            return "fail"
        if self.command == "verify":
            return "pass" if states == {"fixed"} and self.complete else "inconclusive"
        return self.comparison.verdict if self.comparison else self.verdict

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.final_verdict]

    def sort_trials(self) -> None:
        """The same order whatever finished first."""
        pairs = ((scenario.name, mode) for scenario in self.scenarios for mode in scenario.modes)
        rank = {pair: index for index, pair in enumerate(pairs)}
        self.trials.sort(
            key=lambda t: (
                rank.get((t.scenario, t.durability), 0),
                t.explored,
                len(t.faults),
                t.label,
            )
        )
