"""Runs of a copy of the zoo: every bug is found for its true cause, and every twin is clean."""

import re
import shutil

import pytest

from graphchaos.databases import local_servers
from support import MODES, REPO, require, require_toxiproxy

ZOO = REPO / "scenarios" / "zoo"
SHARES = 4  # So that several cores can work on it.
DUPLICATE = "no_duplicate_effects"
POISONED = {"valid_conversation": "tool call with no result", "completes": "has no result"}


def charges(count, **figures):
    return {"effects.payments": count, **figures}


def sent(count, service="wikipedia", **figures):
    return {f"requests.{service}": count, **figures}


# Scenario → ({check: words of its message or fix}, the bug's figures, its twin's figures).
ROWS = {
    "no-key": ({DUPLICATE: "died before charge could be saved"}, charges(2), charges(1)),
    "random-key": ({DUPLICATE: "a different idempotency key"}, charges(2), charges(1)),
    "second-ticket": ({DUPLICATE: "create in /tickets"}, {"effects.desk": 2}, {"effects.desk": 1}),
    "lost-reply": ({DUPLICATE: "its reply was lost"}, charges(2), charges(1)),
    "double-row": ({DUPLICATE: "row added to payouts"}, {"effects.db": 2}, {"effects.db": 1}),
    "double-job": ({DUPLICATE: "value added to queue"}, {"effects.cache": 2}, {"effects.cache": 1}),
    "exit-mode": (
        {DUPLICATE: "'exit' saves nothing until the run ends"},
        charges(2, restarts_from_scratch=1),
        charges(1, restarts_from_scratch=0),
    ),
    "slow-store": (
        {DUPLICATE: "'async' had not saved", "no_rework": "'async' had not saved"},
        charges(2, redone=1),
        charges(1, redone=0),
    ),
    "pending-writes": ({DUPLICATE: "pending writes"}, charges(2), charges(1)),
    "pending-writes-landed": ({}, charges(1, kills=1), None),
    "first-checkpoint": ({}, charges(1, restarts_from_scratch=1), None),
    "memory-saver": ({DUPLICATE: "InMemorySaver lost the thread"}, charges(2), charges(1)),
    "two-effects": ({DUPLICATE: "each effect a node of its own"}, charges(2), charges(1)),
    "effect-before-interrupt": (
        {DUPLICATE: "after the one that calls interrupt()"},
        charges(2, baseline=True),
        charges(1),
    ),
    "sibling-interrupt": ({DUPLICATE: "A ToolNode runs all"}, charges(2), charges(1)),
    "node-timeout": ({DUPLICATE: "gave up on a request"}, charges(3), charges(1)),
    "cached-effect": ({"effects": "node cache"}, {"effects.mail": 1}, {"effects.mail": 2}),
    "time-travel": ({DUPLICATE: "time travel"}, {"effects.mail": 2}, {"effects.mail": 1}),
    "subgraph-travel": ({DUPLICATE: "time travel"}, {"effects.mail": 2}, {"effects.mail": 1}),
    "lost-update": ({"same_store": "wrote over that"}, {"kills": 0}, {"outcome": "recovered"}),
    "wiped-memory": ({"same_store": "its read had failed"}, sent(4, "store"), sent(5, "store")),
    "two-workers": ({DUPLICATE: "two workers"}, charges(2), charges(1)),
    "mcp-tool": ({DUPLICATE: "applied open_ticket"}, {"effects.desk": 2}, {"effects.desk": 1}),
    "no-drain": ({DUPLICATE: "SIGTERM cut charge short"}, charges(2), charges(1)),
    "second-row": ({DUPLICATE: "row added to ledger"}, {"effects.shop": 2}, {"effects.shop": 1}),
    "second-line": ({DUPLICATE: "A-17,4200"}, {"effects.exports": 2}, {"effects.exports": 1}),
    "second-opinion": ({DUPLICATE: "gave another reply"}, charges(2), charges(1)),
    "locked-file": ({"no_lost_effects": "Retry it"}, {"effects.shop": 0}, {"effects.shop": 1}),
    "stalled-stream": ({"completes": "keep-alive bytes"}, sent(1, "openai"), sent(1, "openai")),
    "full-context": ({"completes": "outgrew the context"}, sent(2, "openai"), sent(2, "openai")),
    "stale-session": ({"completes": "desk had restarted"}, sent(2, "desk"), sent(2, "desk")),
    "double-click": ({DUPLICATE: "the answer arrived twice"}, charges(2), charges(1)),
    "renamed-node": ({"no_lost_effects": "whose node is gone"}, charges(0), charges(1)),
    "recovery-job": ({"answers_match": '"Wrap it?" was taken'}, {"kills": 0}, {"kills": 0}),
    "doubled-list": ({"no_duplicate_items": "audit handed back"}, {"kills": 0}, {"kills": 0}),
    "vanished-message": ({"no_lost_messages": "'exit' had not saved"}, {"kills": 1}, {"kills": 1}),
    "long-outage": ({"no_lost_effects": "once it is back"}, sent(1, "mail"), sent(2, "mail")),
    "stop-button": (POISONED, sent(2, "openai", outcome="failed"), sent(2, "openai")),
    "typed-instead": (POISONED, sent(2, "openai", outcome="failed"), sent(2, "openai")),
    "shown-twice": ({"stream_matches_state": "shown twice"}, sent(2, "openai"), sent(2, "openai")),
    "dropped-connection": (
        {"completes": "a pool that checks"},
        charges(1, outcome="failed"),
        charges(1, outcome="recovered"),
    ),
    "dropped-connection-resumed": ({DUPLICATE: "checkpointer failed to save"}, charges(2), None),
    "gives-up-on-429": ({"completes": "429 was not retried"}, sent(1), sent(2)),
    "retries-401": ({"no_futile_retries": "after a 401"}, sent(3), sent(1)),
    "ignores-retry-after": ({"respects_retry_after": "was retried after"}, sent(2), sent(2)),
    "no-pause": ({"backs_off": "Back off exponentially"}, sent(4), sent(4)),
    "stacked-retries": ({"max_requests": "Retries multiply"}, sent(9, "openai"), sent(3, "openai")),
    "no-timeout": (
        {"completes": "wikipedia GET /w/api.php was never answered"},
        sent(1, outcome="failed"),
        sent(1, outcome="degraded"),
    ),
    "escaped-exception": ({"completes": "primary raised"}, sent(0, "arxiv"), sent(1, "arxiv")),
    "silent-branch": ({"errors_logged": "arxiv stayed failed"}, sent(1, "arxiv"), sent(1, "arxiv")),
    "empty-answer": ({"answer": "is empty"}, {"outcome": "degraded"}, {"outcome": "degraded"}),
    "forgetful-breaker": (
        {"breaker": "never opened, after 6 failed requests"},
        sent(6, breaker_trips={"wikipedia": 0}),
        sent(3, breaker_trips={"wikipedia": 1}),
    ),
    "invalid-tool-json": (
        {"no_lost_effects": "no tool ran"},
        charges(0, outcome="degraded"),
        charges(1),
    ),
    "poisoned-thread": (
        POISONED,
        sent(3, "openai", outcome="failed"),
        sent(3, "openai", outcome="degraded"),
    ),
    "ignored-refusal": ({"refusal_holds": "was refused"}, charges(1), charges(0)),
    "swallowed-error": ({"no_swallowed_failures": "lacks some of `notes`"}, sent(1), sent(1)),
    "failed-read": ({"no_lost_effects": "payouts"}, {"effects.db": 0}, {"effects.db": 1}),
    "no-saver-at-start": ({"same_checkpointer": "PostgresSaver"}, {"kills": 0}, {"kills": 0}),
    "forgotten-timer": ({"no_lost_effects": "in the process"}, charges(0), {"effects.jobs": 1}),
    "cancelled-sibling": ({DUPLICATE: "cancelled charge"}, charges(2), charges(1)),
    "shared-global": ({"users_apart": "both share current"}, sent(1), sent(1)),
    "late-ticket": ({DUPLICATE: "still on its way"}, {"effects.desk": 2}, {"effects.desk": 1}),
    "unanswered-request": ({"completes": "was never answered"}, sent(1), sent(1)),
    "no-jitter": ({"backs_off": "exactly 500 ms, 1 s"}, sent(3), sent(3)),
    "second-try": ({DUPLICATE: "a different idempotency key"}, charges(2), charges(1)),
    "many-probes": ({"breaker": "let 3 requests through"}, sent(6), sent(4)),
    "stopped-reply": ({"stream_matches_state": "and not kept"}, {"kills": 0}, {"kills": 0}),
    "endless-loop": (
        {"max_requests": "limit on the loop", "max_tokens": "tokens"},
        sent(31, "openai"),
        sent(10, "openai"),
    ),
}
WANTED = {name: (findings, bug) for name, (findings, bug, _) in ROWS.items()} | {
    f"{name}-fixed": ({}, twin) for name, (_, _, twin) in ROWS.items() if twin
}


def observed(trial):
    """In the shape of `WANTED`. A finding that lacks its words is shown whole."""
    phrases, figures = WANTED[trial["scenario"]]
    findings = {}
    for finding in trial["findings"]:
        text, phrase = f"{finding['message']}. {finding['fix']}", phrases.get(finding["check"])
        findings[finding["check"]] = phrase if phrase and phrase in text else text
    found = {}
    for path in figures:
        figure, _, service = path.partition(".")
        found[path] = trial[figure][service] if service else trial[figure]
    return findings, found


@pytest.mark.parametrize("share", range(SHARES))
def test_every_bug_is_found_and_every_twin_is_clean(project, share):
    require_toxiproxy()
    require(local_servers.postgres_binaries(), "Postgres")
    shutil.copytree(ZOO, project.root / "a copy")

    assert {file.stem for file in ZOO.glob("[!_]*.yaml")} == WANTED.keys()
    # Scenarios that lie together share an agent's file, and so its import.
    names = list(WANTED)
    names.sort(key=lambda name: list(ROWS).index(name.removesuffix("-fixed")))
    names = names[len(names) * share // SHARES : len(names) * (share + 1) // SHARES]
    files = [f"a copy/{name}.yaml" for name in names]

    ran = project.chaos("run", *files, env={"CHAOS_POSTGRES_URL": ""}, timeout=900)

    assert ran.code == 0, ran.output
    faulted = {trial["scenario"] for trial in ran.faulted}
    written = [t for t in ran.results["trials"] if t["baseline"] == (t["scenario"] not in faulted)]
    assert {trial["scenario"] for trial in written} == set(names)
    assert {(t["scenario"], t["durability"]): observed(t) for t in written} == {
        (t["scenario"], t["durability"]): WANTED[t["scenario"]] for t in written
    }
    if "no-key" in names:
        assert [t["durability"] for t in written if t["scenario"] == "no-key"] == list(MODES)
    # Without its fault, no agent here does anything wrong.
    assert not any(t["findings"] for t in ran.results["trials"] if t not in written)


def test_the_manual_links_to_every_bug():
    page = (REPO / "docs" / "zoo.md").read_text()
    assert set(re.findall(r"\(\.\./scenarios/zoo/([\w-]+)\.yaml\)", page)) == ROWS.keys()
