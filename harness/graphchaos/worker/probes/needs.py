"""Reports what the agent asks of its surroundings: variables, keys of replies, and lines run."""

from __future__ import annotations

import functools
import json
import os
import sys
import threading
from contextlib import suppress
from types import FrameType
from typing import Any

import pydantic

from graphchaos.protocol import marked_root
from graphchaos.worker.base.context import is_users
from graphchaos.worker.probes import tracked
from graphchaos.worker.probes.tracked import tell


def watch_variables() -> None:
    kind: Any = type(os.environ)
    real = kind.__getitem__

    def get(environ: Any, name: Any) -> Any:
        frame, default = sys._getframe(1), None
        is_required = frame.f_code.co_name not in ("get", "__contains__")
        while frame.f_back and frame.f_globals.get("__name__") in ("os", "collections.abc"):
            if frame.f_code.co_name == "__iter__":
                return real(environ, name)
            frame, default = frame.f_back, default or frame.f_locals.get("default")
        if isinstance(name, str) and isinstance(default, str) and "://" in default:
            tell("default address", name, default.partition("://")[0])
        elif isinstance(name, str) and not default:
            tell("variable", name, is_users(frame.f_code.co_filename), is_required)
        return real(environ, name)

    kind.__getitem__ = get


def watch_replies() -> None:
    real = json.JSONDecoder.decode

    def decode(decoder: json.JSONDecoder, text: str, *args: Any) -> Any:
        data, root = real(decoder, text, *args), marked_root(text)
        return data if root is None else tracked.tracked(data, (root,))

    json.JSONDecoder.decode = decode  # type: ignore[method-assign,assignment]


def watch_validation() -> None:
    """A pydantic model that refuses guessed data says in one go what it wants."""

    def watching(real: Any) -> Any:
        @functools.wraps(real)
        def validate(owner: Any, /, *args: Any, **kwargs: Any) -> Any:
            spread, tracked.unpacked[:] = tracked.unpacked[:], []
            try:
                return real(owner, *args, **kwargs)
            except pydantic.ValidationError:
                places = [_place_of(args[0])] if args else spread
                with suppress(Exception):  # Not every model has a JSON Schema.
                    for place in filter(None, places):
                        tell("used", place, "schema", owner.model_json_schema())
                raise

        return validate

    model: Any = pydantic.BaseModel
    model.__init__ = watching(model.__init__)
    for name in ("model_validate", "model_validate_json"):
        setattr(model, name, classmethod(watching(getattr(model, name).__func__)))


def _place_of(data: Any) -> tracked.Place | None:
    if isinstance(data, tracked.Mapping | tracked.Text | tracked.Items):
        return data.place
    root = marked_root(os.fsdecode(data)) if isinstance(data, str | bytes) else None
    return None if root is None else (root,)


def watch_lines() -> None:
    seen: set[tuple[str, int]] = set()
    root = os.getcwd()

    def on_line(frame: FrameType, event: str, _: Any) -> Any:
        if event == "line" and (line := (frame.f_code.co_filename, frame.f_lineno)) not in seen:
            seen.add(line)
            tell("line", os.path.relpath(line[0], root), line[1])
        return on_line

    def on_call(frame: FrameType, *_: Any) -> Any:
        return on_line if is_users(frame.f_code.co_filename) else None

    threading.settrace(on_call)
    sys.settrace(on_call)
