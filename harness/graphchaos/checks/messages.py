"""A chat: what the user said stays in the thread, and what they were shown is what was kept."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

from graphchaos.evidence import Evidence, HistoryView
from graphchaos.formats.paths import leaves
from graphchaos.formats.results import Finding
from graphchaos.formats.values import Invalid
from graphchaos.history import events, words
from graphchaos.history.cuts import holds_a_cut
from graphchaos.plugin.checks import NoEvidence, check
from graphchaos.plugin.services import ScenarioView

_USER = ("user", "human")


def _text(content: Any) -> str:
    blocks = content if isinstance(content, list) else [content]
    return "".join(str(b.get("text", "")) if isinstance(b, dict) else str(b or "") for b in blocks)


def _said_by_user(data: Any, key: str = "") -> Iterator[str]:
    """In each form that LangGraph takes for a message."""
    match data:
        case {"content": content}:
            if (data.get("role") or data.get("type")) in _USER:
                yield _text(content)
        case [str(role), content] if role in (*_USER, "assistant", "ai", "system"):
            if role in _USER:
                yield _text(content)
        case str() if key == "messages":
            yield data
        case dict():
            yield from (text for name, item in data.items() for text in _said_by_user(item, name))
        case list():
            yield from (text for item in data for text in _said_by_user(item, key))


@check(
    unprompted=True,
    tells_apart="states",
    invariant=True,
    harm="a user's message can vanish",
    cell="lost",
)
def no_lost_messages(evidence: Evidence, _: bool) -> Iterator[Finding]:
    """Each message that the user sent is in the thread at the end.

    No evidence: no input has one, or the last turn did not return.
    """
    end, scenario = evidence.require_completion(), evidence.scenario
    hidden = evidence.hidden and evidence.hidden.knowing(evidence.secrets)
    kept = Counter(_said_by_user(hidden.reveal(end.state) if hidden else end.state))
    sent = [(n, text) for n, each in enumerate(scenario.turns, 1) for text in _said_by_user(each)]
    sent = [(turn, text) for turn, text in sent if "${" not in text]
    if not sent or holds_a_cut(end.state):
        raise NoEvidence("no input has a user's message" if not sent else "the state was cut")
    owed = Counter(text for _, text in sent)
    if not evidence.was_asked("no_lost_messages"):
        usual = evidence.baseline.first
        usually = Counter(_said_by_user(usual.reveal(usual.state)))
        # An agent that trims its history trims it elsewhere once a fault has changed its length.
        if owed - usually or any(each.sent_again for each in evidence.abandoned):
            return
        if evidence.redeliveries and not kept:  # Its reply may only say that it has had this one.
            return
    for turn, text in sent:
        if kept[text] < owed[text]:
            faults = [f for f in evidence.history.of(events.FaultFired) if f.turn >= turn]
            left = [each for each in evidence.abandoned if each.turn == turn]
            yield evidence.finding(
                f"the thread lacks the user's message of turn {turn}",
                expected="it is still in the thread",
                fix=_fix_for_loss(evidence.mode, was_left=bool(left)),
                proof=[*faults[:1], *left, end],
            )
            return


def _fix_for_loss(mode: str, *, was_left: bool) -> str:
    if not was_left:
        return "Replace the history only once its replacement has been made."
    if mode == "sync":
        return "Tell the user that a message was received only once its checkpoint is saved."
    return f"durability='{mode}' had not saved it. Use 'sync', or send it again after a crash."


def _needs_stream(_: bool, scenario: ScenarioView) -> Iterator[Invalid]:
    if _ and not getattr(scenario, "stream", None):
        yield Invalid("it needs `stream: messages`, which records what a client is shown")


def _unkept(view: HistoryView) -> Iterator[tuple[list[events.Shown], events.TurnEnded, str]]:
    """Only a turn's last attempt counts: a client whose run broke off reloads the thread."""
    stopped = {each.turn for each in view.history.of(events.TurnCancelled)}
    last = view.last_ending if view.completed else None
    # What a reader stopped stays on the screen, so the thread must have it in the end.
    left = {e.turn: last for e in view.abandoned if last and e.turn in stopped and not e.sent_again}
    for turn, end in (view.returned | left).items():
        began = max(s.t for s in view.history.of(events.TurnStarted) if s.turn == turn)
        messages: dict[str, list[events.Shown]] = {}
        for piece in view.history.of(events.Shown):
            if piece.turn == turn and piece.t >= began:
                messages.setdefault(piece.id, []).append(piece)
        texts = _texts(view.reveal(end.state))
        for pieces in reversed(messages.values()):
            text = "".join(view.reveal(piece.text) for piece in pieces).strip()
            if texts[text] > 0 or not text or holds_a_cut(end.state):
                texts[text] -= 1
            else:
                is_part = any(other.startswith(text) for other in texts)
                if turn not in left or not is_part:
                    yield pieces, end, "twice" if is_part else "and not kept"


def _texts(data: Any) -> Counter[str]:
    if isinstance(data, dict) and isinstance(data.get("content"), list):
        return Counter([_text(data["content"]).strip()])
    if isinstance(data, dict | list) and data:
        return sum(map(_texts, data.values() if isinstance(data, dict) else data), Counter[str]())
    return Counter(leaf.strip() for leaf in leaves(data).values() if isinstance(leaf, str))


@check(
    unprompted=True,
    tells_apart="states",
    problems=_needs_stream,
    invariant=True,
    harm="a reader can be shown words that are not kept",
)
def stream_matches_state(evidence: Evidence, _: bool) -> Iterator[Finding]:
    """What a streaming client was shown is what the thread kept, once.

    It needs `stream: messages`, and judges the last attempt at each turn, and one that was stopped.

    No evidence: nothing was streamed in a turn that returned.
    """
    if not any(piece.turn in evidence.returned for piece in evidence.history.of(events.Shown)):
        raise NoEvidence("no message was streamed in a turn that returned")
    usual = () if evidence.was_asked("stream_matches_state") else _unkept(evidence.baseline.first)
    by_design = {pieces[0].node for pieces, _, _ in usual}
    for pieces, end, how in _unkept(evidence):
        if (node := pieces[0].node) not in by_design:
            text = words.brief("".join(piece.text for piece in pieces), 80)
            yield evidence.finding(
                f"{text} was shown {how}",
                expected="each word that is shown is kept, and is shown once",
                fix="When a run is stopped, save the words so far with update_state."
                if pieces[0].turn not in evidence.returned
                else "Tag the call `nostream`, or have the client drop a message whose id the "
                "thread does not keep.",
                proof=[pieces[0], *evidence.causes_between(pieces[0], end), end],
                node=node,
            )
