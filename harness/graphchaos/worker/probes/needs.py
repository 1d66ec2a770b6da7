"""Reports what the agent asks of its surroundings: variables, keys of replies, and lines run."""

from __future__ import annotations

import functools
import json
import os
import re
import sys
import threading
from contextlib import suppress
from types import FrameType
from typing import Any

import pydantic

from graphchaos.formats.protocol import marked_root
from graphchaos.history.json_data import describe
from graphchaos.worker.base import patches
from graphchaos.worker.base.context import is_users
from graphchaos.worker.probes import switches, tables, tracked
from graphchaos.worker.probes.tracked import Tracker

_GO_BETWEENS = ("os", "collections.abc", switches.__name__)


def watch_variables(tracker: Tracker) -> None:

    def get(environ: Any, name: Any) -> Any:
        frame, default = sys._getframe(1), None
        is_required = frame.f_code.co_name not in ("get", "__contains__")
        while frame.f_back and frame.f_globals.get("__name__") in _GO_BETWEENS:
            if frame.f_code.co_name == "__iter__":
                return real(environ, name)
            frame, default = frame.f_back, default or frame.f_locals.get("default")
        if isinstance(name, str):
            need = "required" if is_required else "unknown"
            _report_variable(tracker, name, default, frame.f_code.co_filename, need)
        return real(environ, name)

    real = patches.patch("os:_Environ.__getitem__", get)


def watch_settings(tracker: Tracker) -> None:
    """pydantic-settings copies all the variables at once, so its classes say which are read."""

    def __init__(settings: Any, /, *args: Any, **given: Any) -> None:
        kind, config = type(settings), settings.model_config
        file = getattr(sys.modules.get(kind.__module__), "__file__", None) or "<unknown>"
        names = {}
        for key, field in kind.model_fields.items():
            alias = getattr(field.validation_alias, "choices", [field.validation_alias])[0]
            name = alias if isinstance(alias, str) else config.get("env_prefix", "") + key
            name = names[key] = name if config.get("case_sensitive") else name.upper()
            is_required = field.is_required()
            takes_text = re.search("str|Str|Url|Dsn", repr(field.annotation))
            default = None if is_required else field.default_factory or field.default
            if key not in given and (is_required or takes_text or default):
                need = "required" if is_required else "optional"
                _report_variable(tracker, name, default, file, need)
        real(settings, *args, **given)
        for key in (key for key in names if key not in given and is_users(file)):
            switches.watch_setting(tracker, names[key], settings, key)

    real = patches.patch("pydantic_settings:BaseSettings.__init__", __init__)


def _report_variable(
    tracker: Tracker, name: str, default: Any, reader_file: str, need: str
) -> None:
    if isinstance(default, str) and "://" in default:
        tracker.tell("default address", name, default.partition("://")[0])
    elif not default:
        is_set = os.fsencode(name) in os.environb
        tracker.tell("variable", name, is_users(reader_file), need, is_set)
    elif is_users(reader_file):
        tracker.tell("has default", name, str(default) if str(default).isdecimal() else "")


def watch_replies(tracker: Tracker) -> None:

    def decode(decoder: json.JSONDecoder, text: str, *args: Any) -> Any:
        data, root = real(decoder, text, *args), marked_root(text)
        return data if root is None else tracker.track(data, (root,))

    real = patches.patch("json:JSONDecoder.decode", decode)


def watch_validation(tracker: Tracker) -> None:
    """A pydantic model that refuses guessed data says in one go what it wants."""

    def watching(real: Any) -> Any:
        @functools.wraps(real)
        def validate(owner: Any, /, *args: Any, **kwargs: Any) -> Any:
            spread, tracker.unpacked[:] = tracker.unpacked[:], []
            try:
                return real(owner, *args, **kwargs)
            except pydantic.ValidationError:
                places = [_place_of(args[0])] if args else spread
                with suppress(Exception):  # Not every model has a JSON Schema.
                    for place in filter(None, places):
                        tracker.tell("used", place, "schema", owner.model_json_schema())
                raise

        return validate

    for name in ("__init__", "model_validate", "model_validate_json"):
        patches.wrap(f"pydantic:BaseModel.{name}", watching)


def _place_of(data: Any) -> tracked.Place | None:
    if isinstance(data, tracked.Mapping | tracked.TrackedText | tracked.Items):
        return data.place
    root = marked_root(os.fsdecode(data)) if isinstance(data, str | bytes) else None
    return None if root is None else (root,)


def note_error(tracker: Tracker, error: str) -> None:
    if tracker.tell("caught", error[:300]):
        tables.report(tracker, error)


def watch_lines(tracker: Tracker) -> None:
    seen: set[tuple[str, int]] = set()
    root = os.getcwd()

    def on_line(frame: FrameType, event: str, detail: Any) -> Any:
        if event == "exception" and type(detail[1]).__module__ != "builtins":
            note_error(tracker, describe(detail[1]))  # The agent may catch it, and hide it.
            tracker.tell(
                "raised at", os.path.relpath(frame.f_code.co_filename, root), frame.f_lineno
            )
        elif event == "line" and (line := (frame.f_code.co_filename, frame.f_lineno)) not in seen:
            seen.add(line)
            tracker.tell("line", os.path.relpath(line[0], root), line[1])
        return on_line

    def on_call(frame: FrameType, *_: Any) -> Any:
        # This runs at every call, and to read `f_code` would set off each audit hook.
        if not is_users(frame.f_globals.get("__file__") or ""):
            return None
        return on_line if is_users(frame.f_code.co_filename) else None

    def load(spec: Any) -> Any:
        """Tracing would double the time of a library's import."""
        if sys.gettrace() is not on_call or is_users(spec.origin or "<namespace>"):
            return real_load(spec)
        sys.settrace(None)
        try:
            return real_load(spec)
        finally:
            sys.settrace(on_call)

    real_load = patches.patch("importlib._bootstrap:_load_unlocked", load)
    threading.settrace(on_call)
    sys.settrace(on_call)
