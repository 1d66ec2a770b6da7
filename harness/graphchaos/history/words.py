"""Events, in words."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence

from graphchaos.formats.paths import leaves
from graphchaos.history import events
from graphchaos.history.redact import without_digests

_HOW = {
    "input": "turn {turn} begins",
    "answer": "process {process} answers the stored interrupt",
    "resume": "process {process} resumes the thread",
    "unanswered": "process {process} resumes the thread with no answer",
    "scratch": "process {process} finds no checkpoint for this turn, and starts it again",
    "again": "{call} is sent again",
    "redelivery": "{call} is delivered a second time",
}
_RUNS = {"input": "with an input", "resume": "to resume it", "answer": "with an answer"}
_ENDINGS = {"ok": "finishes", "interrupted": "waits for an answer", "cancelled": "is cancelled"}


def seconds(value: float) -> str:
    return (
        f"{value * 1000:.0f} ms"
        if value < 1
        else f"{value:.3g} s"
        if value < 100
        else f"{value:.0f} s"
    )


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count} times")


def brief(value: object, most: int = 120) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return shortened(text, most)


def contrast(now: object, usual: object, also_usual: object, most: int = 60) -> str:
    """Long texts begin just before the first word that differs, and does not vary by itself."""
    if isinstance(now, str) and isinstance(usual, str) and max(len(now), len(usual)) > most:
        rows = [text.split(" ") for text in (now, usual, str(also_usual))]
        differing = (i for i, (a, b, c) in enumerate(zip(*rows, strict=False)) if a != b == c)
        if (start := next(differing, 0) - 1) > 0:
            now, usual = ("…" + " ".join(row[start:]) for row in rows[:2])
    return f"{brief(now, most)}, not {brief(usual, most)}"


def shortened(text: str, most: int) -> str:
    """Cut between words, unless the last word is most of it."""
    if len(text) <= most:
        return text
    kept = text[:most].rpartition(" ")[0].rstrip(",;:")
    return (kept if len(kept) > most // 2 else text[: most - 1]) + "…"


def effect(event: events.Effect, first: Sequence[str] = ()) -> str:
    """If its fields do not all fit, the dotted paths in `first` go before the others."""
    fields = {key: value for key, value in event.identity.items() if value is not None}
    whole = ", ".join(f"{key}={brief(value, 1_000)}" for key, value in fields.items())
    if first and _fields(fields) != whole:
        flat = leaves(event.identity)
        fields = {path: flat.get(path) for path in first} | fields
    return f"{event.operation} ({_fields(fields)})"


def _fields(fields: dict[str, object]) -> str:
    return shortened(", ".join(f"{key}={brief(value, 60)}" for key, value in fields.items()), 160)


def request(event: events.Request) -> str:
    return f"{event.service} {event.method} {event.path}".strip()


def call(sent: events.Request, effect: events.Effect | None = None) -> str:
    """Such as `POST orders.example.com/refunds`, or `the write to shop`."""
    if sent.path.startswith("/"):
        host = sent.headers.get("host", "")
        is_named = host and not host.startswith(("127.0.0.1", "localhost"))
        path = without_digests(sent.path)
        return (
            f"{sent.method} {host}{path}" if is_named else f"{sent.method} {path} on {sent.service}"
        )
    if effect and not effect.stored:
        return f"{effect.operation} on {sent.service}"
    if sent.method == "CALL" and not effect:
        return f"the call of {sent.path or sent.service}"
    return f"the {'read of' if sent.method == 'READ' else 'write to'} {sent.service}"


def _change(effect: events.Effect) -> str:
    """A file's operation names only its folder."""
    what = re.match(r"\w+ (added to|changed in|removed from) ", effect.operation)
    is_a_file = what and "file" in effect.identity and " " not in effect.subject
    return without_digests(what[0] + effect.subject if what and is_a_file else effect.operation)


def deed(sent: events.Request, effect: events.Effect) -> str:
    """The effect as the subject of a sentence, with no values."""
    if effect.stored:
        return f"A {_change(effect)}"
    return (
        call(sent, effect)
        if " /" in effect.operation
        else f"“{effect.operation}” on {sent.service}"
    )


def twice(sent: events.Request, effect: events.Effect) -> str:
    what, verb, where = _change(effect).partition(" added to ")
    is_an_item = effect.stored and verb
    return (
        f"A {what} is{verb}{where} twice" if is_an_item else f"{deed(sent, effect)} happens twice"
    )


def describe(event: events.Event) -> str:
    match event:
        case events.Request():
            return f"{event.node or 'the agent'} → {request(event)}"
        case events.Response(status=None):
            return "the connection is reset"
        case events.Response():
            wait = (
                ""
                if event.retry_after_s is None
                else f", Retry-After {seconds(event.retry_after_s)}"
            )
            return f"reply {event.status}{wait}" + (f" ({event.spoiled})" if event.spoiled else "")
        case events.Hangup():
            return "the client gives up, with no reply"
        case events.Effect():
            return f"{event.service} applies {effect(event)}"
        case events.FaultFired():
            return f"fault: {event.label}"
        case events.Signal():
            return f"SIG{event.name} " + (
                f"at {event.point}" if event.point else "after the grace period"
            )
        case events.TurnStarted():
            return _HOW.get(event.how, "turn {turn} is run again: {how}").format(**vars(event))
        case events.TurnEnded():
            return f"turn {event.turn} " + (
                f"fails: {event.error:.200}" if event.error else "returns"
            )
        case events.GraphRun():
            return f"the graph is run {_RUNS[event.how]}"
        case events.GraphRaised():
            return f"the graph raises {event.error:.200}"
        case events.TurnCancelled():
            return f"turn {event.turn} is cancelled"
        case events.TurnAbandoned():
            sent = "the same input again" if event.sent_again else "the next input"
            return f"the caller leaves turn {event.turn} unfinished, and sends {sent}"
        case events.Shown():
            return f"the client is shown {brief(event.text, 60)}"
        case events.Echoed():
            return f"{event.node} hands back {plural(event.count, 'item')} of {event.channel}"
        case events.Answered():
            return f"the caller answers {brief(event.question, 60)}"
        case events.AnswerRead():
            return f"{event.node} reads an answer to {brief(event.question, 60)}"
        case events.NodeStarted():
            return f"{event.node} starts"
        case events.NodeEnded():
            ending = _ENDINGS.get(event.status, event.status)
            return f"{event.node} " + (f"raises {event.error:.200}" if event.error else ending)
        case events.Write():
            return f"{event.name} " + (f"fails: {event.error:.200}" if event.error else "is saved")
        case events.Branched():
            return f"{', '.join(event.branches):.200} run in parallel"
        case events.StoreCall():
            call = f"{event.branch or 'the agent'} → store {event.operation} {event.item:.120}"
            return call + ("" if event.value is None else f" = {brief(event.value)}")
        case events.Caught():
            return f"the error is caught at {event.source.rpartition('/')[2]}"
        case events.Drew():
            return f"a random choice is made at {event.source.rpartition('/')[2]}"
        case events.Shared():
            return f"{event.name} holds the second user's data"
        case events.ProcessReady():
            return f"process {event.process} has started"
        case events.CacheHit():
            return f"{event.node} is served from the node cache"
        case events.BreakerSeen():
            return f"the {event.service} breaker is {event.state}"
        case events.TrialEnded(timed_out=True):
            return "the trial's time is up"
    return event.type.replace("_", " ")
