"""The probe for working out an agent's world: what it takes, asks and trips over."""

from __future__ import annotations

import dataclasses
import functools
import gc
import inspect
import re
import typing
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import pydantic
import typing_extensions
from langgraph.errors import GraphBubbleUp

from graphchaos.history.json_data import describe, plain
from graphchaos.worker.base import patches
from graphchaos.worker.entry import needs as entry_needs
from graphchaos.worker.entry import routes
from graphchaos.worker.probes import needs, switches, tables
from graphchaos.worker.probes.host import Host
from graphchaos.worker.probes.tracked import Mapping, TrackedText, Tracker
from graphchaos.worker.startup.importing import users_traceback

_NO_REAL_SQL = "SELECT 1"  # What a fake model says while it knows no table.
# Such as "Error: …", {"error": "…"} or {"success": false}. It can only keep a run from passing.
_AN_ERROR = re.compile(
    r"""(?i)\W{0,4}(\w*(error|exception)\b(?!["']: (null|none|false))|(success|ok)["']: false)"""
)


def install(host: Host, _: None) -> None:
    gc.set_threshold(100_000)  # The first run imports every library, and would collect in vain.
    tracker = Tracker(host.worker.channel)
    needs.watch_variables(tracker)
    switches.watch_variables(tracker)
    host.worker.when_imported("pydantic_settings", lambda: needs.watch_settings(tracker))
    needs.watch_replies(tracker)
    needs.watch_validation(tracker)
    tables.watch_sqlite_files(tracker)
    _watch_tools(tracker)
    _track_what_is_loaded(tracker)
    _watch_updates(tracker)
    host.on_graph = functools.partial(_on_graph, tracker)
    host.on_entry = functools.partial(_on_entry, host, tracker)
    host.on_input = lambda input: tracker.track(input, ("input",))
    host.on_answer = lambda node, answer: tracker.track(answer, (f"answer {node}",))
    host.on_question = lambda node, payload: tracker.tell("question", node, plain(payload))


def _on_graph(tracker: Tracker, graph: Any, options: dict[str, Any]) -> None:
    needs.watch_lines(tracker)  # Only now, since tracing would slow the imports.
    if builder := getattr(graph, "builder", None):
        is_own = builder.input_schema is not builder.state_schema
        tracker.tell("fields", "input", list(_fields(builder.input_schema, all_needed=is_own)))
    else:
        tracker.tell("used", ("input",), "schema", _schema(_first_parameter(graph)))
    tracker.tell("fields", "context", list(_fields(graph.context_schema, all_needed=True)))
    options["context"] = tracker.track(options["context"], ("context",))


def _on_entry(host: Host, tracker: Tracker, entry: Any) -> None:
    if entry is None:
        entry_needs.watch_script(tracker)
        host.on_input = lambda input: input
    elif routes.is_app(entry):
        entry_needs.watch_app(host, tracker, entry)
    elif callable(entry):
        hints, parameters = _hints(inspect.unwrap(entry)), inspect.signature(entry).parameters
        fields = [
            (name, _schema(hints.get(name)), each.default is each.empty)
            for name, each in parameters.items()
            if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
        ]
        tracker.tell("fields", "input", fields)
    needs.watch_lines(tracker)


def _first_parameter(entrypoint: Any) -> Any:
    runnable = next(iter(entrypoint.nodes.values())).bound
    function = getattr(runnable, "func", None) or getattr(runnable, "afunc", None)
    hints = _hints(inspect.unwrap(function)) if function else {}
    return hints.get(next(iter(inspect.signature(function).parameters), "")) if function else None


def _hints(owner: Any) -> dict[str, Any]:
    try:
        return typing_extensions.get_type_hints(owner)
    except Exception:  # A name that exists only for type checkers.
        return dict.fromkeys(getattr(owner, "__annotations__", ()))


def _fields(owner: Any, *, all_needed: bool) -> Iterator[tuple[str, Any, bool]]:
    """Each field's name, its JSON Schema, and whether it must be given.

    A TypedDict state requires what its nodes will write too, so that says nothing.
    """
    needed: Any = getattr(owner, "__required_keys__", ()) if all_needed else ()
    hints = _hints(owner) if isinstance(owner, type) else {}
    if isinstance(owner, type) and issubclass(owner, pydantic.BaseModel):
        hints = {name: typing.Annotated[f.annotation, f] for name, f in owner.model_fields.items()}
        needed = [name for name, field in owner.model_fields.items() if field.is_required()]
    elif dataclasses.is_dataclass(owner):
        fields = dataclasses.fields(owner)
        needed = [field.name for field in fields if field.default is field.default_factory]
    for name, hint in hints.items():
        is_chat = name == "messages" or "langchain_core.messages" in repr(hint)
        yield name, "messages" if is_chat else _schema(hint), name in needed


def _schema(hint: Any) -> dict[str, Any]:
    if typing_extensions.is_typeddict(hint):  # Before 3.12, pydantic refuses those of `typing`.
        fields = list(_fields(hint, all_needed=True))
        properties: Any = {name: {} if each == "messages" else each for name, each, _ in fields}
        required = [name for name, _, needed in fields if needed]
        return {"type": "object", "properties": properties, "required": required}
    try:
        return {} if hint is None else pydantic.TypeAdapter(hint).json_schema()
    except Exception:
        return {"type": "array"} if typing.get_origin(hint) is list else {}


def _track_what_is_loaded(tracker: Tracker) -> None:
    """After an interrupt the state is read back from its checkpoint, as plain data."""

    def loads_typed(serializer: Any, data: Any) -> Any:
        loaded = real(serializer, data)
        if isinstance(loaded, dict) and isinstance(values := loaded.get("channel_values"), dict):
            values.update({name: tracker.recall(value) for name, value in values.items()})
        return tracker.recall(loaded)

    name = "langgraph.checkpoint.serde.jsonplus:JsonPlusSerializer.loads_typed"
    real = patches.patch(name, loads_typed)


def _watch_updates(tracker: Tracker) -> None:
    """A route may pass a part of its request to `update_state`, whose schema says nothing."""

    def note(graph: Any, state: Any, values: Any, as_node: Any = None, *_: Any, **__: Any) -> None:
        if isinstance(as_node, TrackedText) and state.next:
            tracker.tell("used", as_node.place, "is", state.next[0])
        if isinstance(values, Mapping) and state.next:
            read = _names_in(graph.builder, state.next[0]) - state.values.keys()
            for name, schema, _needed in _fields(graph.builder.state_schema, all_needed=False):
                if name in read and schema != "messages":
                    tracker.tell("used", (*values.place, name), "schema", schema)

    def update_state(graph: Any, config: Any, *args: Any, **kwargs: Any) -> Any:
        with suppress(Exception):  # The real call will say what is wrong.
            note(graph, graph.get_state(config), *args, **kwargs)
        return real(graph, config, *args, **kwargs)

    async def aupdate_state(graph: Any, config: Any, *args: Any, **kwargs: Any) -> Any:
        with suppress(Exception):
            note(graph, await graph.aget_state(config), *args, **kwargs)
        return await real_async(graph, config, *args, **kwargs)

    real = patches.patch("langgraph.pregel:Pregel.update_state", update_state)
    real_async = patches.patch("langgraph.pregel:Pregel.aupdate_state", aupdate_state)


def _names_in(builder: Any, node: str) -> set[Any]:
    """The texts and attributes in a node's code, and in that of the edges which leave it."""
    paths = (branch.path for branch in builder.branches.get(node, {}).values())
    runnables = (builder.nodes[node].runnable, *paths)
    functions = (getattr(each, name, None) for each in runnables for name in ("func", "afunc"))
    codes = filter(None, (getattr(each, "__code__", None) for each in functions))
    return {name for code in codes for name in (*code.co_consts, *code.co_names)}


def _watch_tools(tracker: Tracker) -> None:
    """A tool's error may go to the model and no further, and the tool then proves nothing."""
    names: dict[Any, str] = {}

    def starting(real: Any) -> Any:
        def named(run: Any, serialized: Any) -> Any:
            names[run.run_id] = str((serialized or {}).get("name"))
            return run

        async def later(run: Any, serialized: Any) -> Any:
            return named(await run, serialized)

        def on_tool_start(owner: Any, serialized: Any, *args: Any, **kwargs: Any) -> Any:
            if _NO_REAL_SQL in str(args[:1]):
                may_insert = "INSERT" in str(serialized.get("description"))
                tracker.tell("sql tool", serialized.get("name"), may_insert)
            run = real(owner, serialized, *args, **kwargs)
            return (later if inspect.isawaitable(run) else named)(run, serialized)

        return on_tool_start

    def ending(real: Any) -> Any:
        def on_end(run: Any, result: Any, **kwargs: Any) -> Any:
            name, text = names.get(run.run_id), str(getattr(result, "content", result))
            if isinstance(result, BaseException) and not isinstance(result, GraphBubbleUp):
                tracker.tell("tool raised", name, describe(result), users_traceback(result)[0])
            elif getattr(result, "status", None) == "error" or _AN_ERROR.match(text):
                tracker.tell("tool raised", name, text[:300], "")
                needs.note_error(tracker, text)
            else:
                tracker.tell("tool returned", name)
            return real(run, result, **kwargs)

        return on_end

    for kind in ("CallbackManager", "AsyncCallbackManager"):
        manager = f"langchain_core.callbacks.manager:{kind}"
        patches.wrap(f"{manager}.on_tool_start", starting)
        patches.wrap(f"{manager}ForToolRun.on_tool_end", ending)
        patches.wrap(f"{manager}ForToolRun.on_tool_error", ending)
