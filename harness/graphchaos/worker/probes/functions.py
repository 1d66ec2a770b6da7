"""`kind: function`: makes a call to one of the agent's functions a request to the gate."""

from __future__ import annotations

import copy
import functools
import inspect
import os
import re
import types
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NamedTuple

from graphchaos.history.json_data import plain
from graphchaos.worker.base import patches
from graphchaos.worker.order.holds import HoldKind, LoopHold, run_blocking
from graphchaos.worker.probes.host import Host
from graphchaos.worker.startup.importing import (
    LoadError,
    import_reference,
    look_up,
    users_traceback,
)
from graphchaos.worker.state import WorkerState

# LangChain passes these itself, and they differ on every call.
_INJECTED = {"self", "cls", "callbacks", "run_manager"}
_INJECTED_TYPE = re.compile(r"Injected(?!ToolCallId)|RunnableConfig|Runtime\b")
_CALL_ID = "tool_call_id"
_MARK = "graphchaos_service"
_inside: ContextVar[tuple[str, Any]] = ContextVar("graphchaos_inside", default=("", None))


class _Target(NamedTuple):
    worker: WorkerState
    service: str
    settings: dict[str, Any]
    name: str = ""
    paired: bool = False  # A tool that returns content and an artifact.

    @property
    def reference(self) -> str:
        return str(self.settings["target"])


def _arguments(signature: inspect.Signature | None, args: Any, kwargs: Any) -> Any:
    if signature is None:
        return plain({"args": args, **kwargs})
    bound = signature.bind(*args, **kwargs)
    bound.apply_defaults()
    named: dict[str, Any] = {}
    for key, value in bound.arguments.items():
        parameter = signature.parameters[key]
        if parameter.kind is parameter.VAR_KEYWORD:
            named |= value
        elif "InjectedToolCallId" in str(parameter.annotation):
            named[_CALL_ID] = value
        elif not _INJECTED_TYPE.search(str(parameter.annotation)):
            named[key] = value
    return plain({key: value for key, value in named.items() if not _is_injected(key, value)})


def _is_injected(name: str, value: Any) -> bool:
    if name == "config":
        return isinstance(value, dict) and "configurable" in value
    return name in _INJECTED or type(value).__name__ in ("Runtime", "ToolRuntime")


def _stand_in(target: _Target, real: Any) -> Callable[..., Any]:
    try:
        signature = inspect.signature(real)
    except ValueError:
        signature = None
    is_async = inspect.iscoroutinefunction(real)

    async def call(args: Any, kwargs: Any) -> Any:
        async def run() -> Any:
            token = _inside.set((target.service, real))
            try:
                return await real(*args, **kwargs) if is_async else real(*args, **kwargs)
            finally:
                _inside.reset(token)

        service, body = _inside.get()
        if service == target.service and body is not real:
            return await run()  # A tool's coroutine that calls its own function is one call.
        arguments = _arguments(signature, args, kwargs)
        hold: HoldKind = LoopHold if is_async else target.worker.scheduler.thread_hold
        # A model makes a new id for the same call, so it can be a key but not a part of the body.
        headers = {_CALL_ID: str(arguments.pop(_CALL_ID) or "")} if _CALL_ID in arguments else {}
        work = run if target.settings["passthrough"] else None
        request = target.worker.calls.request
        result = await request(target.service, target.name, arguments, hold, work, headers)
        result = result if work else copy.deepcopy(target.settings["returns"])
        if target.paired and not isinstance(result, tuple):
            return (
                tuple(result) if isinstance(result, list) and len(result) == 2 else (result, None)
            )
        return result

    async def asynchronous(*args: Any, **kwargs: Any) -> Any:
        return await call(args, kwargs)

    def blocking(*args: Any, **kwargs: Any) -> Any:
        return run_blocking(call(args, kwargs))

    return asynchronous if is_async else blocking


def _rewire(function: Any, target: _Target) -> None:
    """Swaps the function's code, so that every reference to it sees the change, however old."""
    code = function.__code__
    real = types.FunctionType(
        code, function.__globals__, function.__name__, function.__defaults__, function.__closure__
    )
    real.__kwdefaults__ = function.__kwdefaults__
    function.__signature__ = real.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]
    # The new code must close over as many names as the old.
    cells = ", ".join(f"cell{index}" for index in range(len(code.co_freevars)))
    is_async = inspect.iscoroutinefunction(function)
    source = (
        f"def outer({cells}):\n"
        f"    {'async ' * is_async}def inner(*args, **kwargs):\n"
        f"        if False: {cells or 'pass'}\n"
        "        target = 'TARGET'\n"
        f"        return {'await ' * is_async}target(*args, **kwargs)\n"
        "    return inner\n"
    )
    namespace: dict[str, Any] = {}
    exec(compile(source, "<graphchaos>", "exec"), namespace)
    template = namespace["outer"](*code.co_freevars).__code__
    stand_in = _stand_in(target, real)
    constants = tuple(stand_in if c == "TARGET" else c for c in template.co_consts)
    function.__code__ = template.replace(co_consts=constants, co_name=code.co_name)


def install(host: Host, settings: dict[str, Any]) -> None:
    spec = _Target(host.worker, host.order.service, settings)
    where, _, name = spec.reference.rpartition(":")

    def exec_module(self: Any, module: types.ModuleType) -> None:
        """At once, before an importer can call it; and again if the file is run a second time."""
        execute(self, module)
        is_it = module.__name__ == where or os.path.realpath(self.path) == where
        if is_it and hasattr(module, name.partition(".")[0]):
            _wrap_attribute(spec, *look_up(module, where, name))

    execute = patches.patch("importlib.machinery:SourceFileLoader.exec_module", exec_module)
    try:
        found = import_reference(spec.reference)
    except LoadError:
        raise
    except Exception as error:  # The agent's own, and not this probe's.
        raise LoadError(users_traceback(error)[0]) from None
    _wrap_attribute(spec, *found)


def _bodies(target: Any) -> list[Any]:
    """The callables that do the target's work."""
    kind = target if isinstance(target, type) else type(target)
    if not hasattr(kind, "_run") or not hasattr(kind, "_arun"):
        return [] if kind is target or not callable(target) else [target]
    own = [getattr(target, "func", None), getattr(target, "coroutine", None)]
    methods = [m for m in (kind._run, kind._arun) if not m.__module__.startswith("langchain_core.")]
    return list(filter(None, own)) or methods


def _wrap_attribute(spec: _Target, owner: Any, name: str) -> None:
    target = getattr(owner, name)
    bodies = _bodies(target)
    if not bodies:
        kind = "class" if isinstance(target, type) else type(target).__name__
        raise LoadError(f"{spec.reference} is a {kind}, not a function, a method or a tool")
    paired = getattr(target, "response_format", None) == "content_and_artifact"
    for outer in bodies:
        # Inside any decorators: they may retry, and their code is shared with other functions.
        body = getattr(outer, "__func__", outer)
        body = inspect.unwrap(body, stop=lambda function: hasattr(function, _MARK))
        if getattr(body, _MARK, spec.service) != spec.service:
            raise LoadError(f"{spec.reference} is the target of '{getattr(body, _MARK)}' too")
        if hasattr(body, _MARK):
            continue
        if inspect.isgeneratorfunction(body) or inspect.isasyncgenfunction(body):
            raise LoadError(f"{spec.reference} is a generator, which a function service cannot be")
        if inspect.isfunction(body):
            _rewire(body, spec._replace(name=name, paired=paired))
        elif outer is target:
            body = functools.wraps(body)(_stand_in(spec._replace(name=name), body))
            setattr(owner, name, body)
        else:
            raise LoadError(f"{spec.reference} is a tool whose body is not a Python function")
        setattr(body, _MARK, spec.service)
