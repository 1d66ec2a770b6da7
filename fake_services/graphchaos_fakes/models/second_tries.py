"""A model that is told that its call could not be read, or that it failed, makes it again."""

from __future__ import annotations

import re
from dataclasses import replace

from graphchaos_fakes.models.conversation import Conversation, ToolCall
from graphchaos_fakes.replies import fresh_id

# An agent may instead have mended the arguments and run the tool.
_NOT_RUN = re.compile(r"(?i)error|fail|invalid|malformed|pars|could ?n.t|cannot|not valid|again")
_FAILED = re.compile(
    r'(?i)(error|exception|fail(ed|ure)|unable|could ?n.t|timed out)\b(?!": ?(null|false|0|""))'
)
_FORBIDS = re.compile(r"(?i)(do not|don.t|never) (retry|try|call|repeat|send)")


class SecondTries:
    def __init__(self) -> None:
        self._owed: dict[str, ToolCall] = {}  # By the id of the broken call.
        self._made: set[str] = set()
        self.expects_a_failure = False

    def owe(self, call: ToolCall) -> None:
        self._owed[call.id] = call

    def due(self, asked: Conversation, id_prefix: str) -> ToolCall | None:
        """If the request answers the model's last reply with a complaint about such a call."""
        expects, self.expects_a_failure = self.expects_a_failure, False
        calls = {call.id: call for message in asked.messages for call in message.calls}
        for message in reversed(asked.messages):
            if message.role != "tool":
                break
            has_failed = expects and (message.failed or _FAILED.search(message.text))
            if has_failed and message.call_id in calls and not _FORBIDS.search(message.text):
                return self._again(calls[message.call_id], id_prefix)
            if message.call_id in self._owed and (message.failed or _NOT_RUN.search(message.text)):
                return self._again(self._owed[message.call_id], id_prefix)
        return None

    def _again(self, call: ToolCall, id_prefix: str) -> ToolCall:
        call = replace(call, id=fresh_id(id_prefix))
        self._made.add(call.id)
        return call

    def left_out_of(self, asked: Conversation) -> Conversation:
        """They take no place in the script."""
        tries = sum(call.id in self._made for message in asked.messages for call in message.calls)
        return replace(asked, assistant_turns=asked.assistant_turns - tries)
