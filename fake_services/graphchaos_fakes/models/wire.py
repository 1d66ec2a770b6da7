"""What a wire format must do, and the server-sent events that most of them stream in."""

from __future__ import annotations

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar

from graphchaos_fakes.base import Reply, Request
from graphchaos_fakes.bodies import decompressed, json_object
from graphchaos_fakes.models.conversation import Conversation, Json, ModelAnswer

_FRAGMENT_LENGTH = 16
_DATA_LINE = re.compile(rb"^data:(.*)$", re.MULTILINE)
_MODEL_IN_PATH = re.compile(r"/(?:deployments|models|tunedModels)/([^/:]+)[/:]")
_LAST_FRAME = re.compile(
    rb"^(data: ?\[DONE\]|event: ?(message_stop|response\.(completed|incomplete|failed))"
    rb'|data:.*"finishReason": ?")',
    re.MULTILINE,
)


@dataclass(frozen=True)
class Frame:
    data: Json | str
    event: str | None = None
    is_fragment: bool = False  # It carries a piece of the text or of a tool's arguments.


class WireFormat(ABC):
    path_suffix: ClassVar[str]
    id_prefix: ClassVar[str]
    call_id_prefix: ClassVar[str]
    # False where a whole reply holds arguments as an object, which cannot be malformed.
    arguments_are_text: ClassVar[bool] = True
    remembers: ClassVar[bool] = False  # What a request means depends on earlier ones.
    stream_type: ClassVar[str] = "text/event-stream; charset=utf-8"

    def serves(self, request: Request) -> bool:
        return request.path.endswith(self.path_suffix)

    def implied(self, request: Request) -> Json:
        """Fields that this format has outside its body."""
        return {}

    @abstractmethod
    def parse(self, body: Json) -> Conversation:
        """Raises Refusal for a malformed request."""

    @abstractmethod
    def whole(self, asked: Conversation, answer: ModelAnswer, created: int) -> Json: ...

    @abstractmethod
    def frames(self, asked: Conversation, answer: ModelAnswer, created: int) -> Iterator[Frame]: ...

    @abstractmethod
    def error_frame(self, position: int) -> Frame: ...

    @abstractmethod
    def read(self, payloads: list[Json], model: str) -> ModelAnswer:
        """The answer in a whole reply, or in the frames of a stream."""

    def encode(self, frames: Iterable[Frame]) -> bytes:
        lines = []
        for frame in frames:
            if frame.event:
                lines.append(f"event: {frame.event}\n")
            data = frame.data if isinstance(frame.data, str) else json.dumps(frame.data)
            lines.append(f"data: {data}\n\n")
        return "".join(lines).encode()

    def decode(self, stream: bytes) -> list[Json]:
        return [data for line in _DATA_LINE.findall(stream) if (data := json_object(line))]

    def payloads(self, reply: Reply) -> list[Json]:
        body = decompressed(reply.body, reply.headers)
        return [whole] if (whole := json_object(body)) else self.decode(body)

    def manage(self, request: Request) -> Json | None:
        """The reply to a request about what the provider keeps, if this is one."""
        return None

    def require_known(self, asked: Conversation) -> None:  # noqa: B027
        """Raises Refusal if it refers to something that was never kept."""

    def remember(self, asked: Conversation, answer: ModelAnswer) -> None:  # noqa: B027
        """Keep what a later request may refer to by id. Most formats have no such state."""

    def forget(self, asked: Conversation) -> None:  # noqa: B027
        """The provider failed before it had finished the answer."""


def model_in_path(request: Request) -> str:
    """Azure names a deployment there, and Gemini a model."""
    return found[1] if (found := _MODEL_IN_PATH.search(request.path)) else ""


def fragments(text: str) -> list[str]:
    return [text[at : at + _FRAGMENT_LENGTH] for at in range(0, len(text) or 1, _FRAGMENT_LENGTH)]


def has_last_frame(stream: bytes) -> bool:
    return stream.endswith((b"\n\n", b"\r\n\r\n")) and bool(_LAST_FRAME.search(stream))
