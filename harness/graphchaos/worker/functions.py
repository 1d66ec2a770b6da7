"""`kind: function`: makes a call to one of the agent's functions a request to the gate."""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import Awaitable, Callable
from typing import Any

from graphchaos.worker import clock
from graphchaos.worker.calls import announce
from graphchaos.worker.channel import CHANNEL
from graphchaos.worker.connections import CONNECTIONS
from graphchaos.worker.holds import Hold, HoldKind, LoopHold, ThreadHold, run_blocking
from graphchaos.worker.importing import LoadError, import_reference
from graphchaos.worker.plain import plain
from graphchaos.worker.protocol import CallClosed, FunctionRan, FunctionReply, FunctionTarget
from graphchaos.worker.scheduler import SCHEDULER

# LangChain passes these itself, and they differ on every call.
_INJECTED = {"self", "cls", "config", "callbacks", "run_manager", "runtime", "tool_call_id"}
_holds: dict[int, Hold] = {}
_replies: dict[int, FunctionReply] = {}


class ServiceError(ConnectionError):
    """What a function raises under a `status` or `quota` fault."""

    def __init__(self, service: str, status_code: int, retry_after: float | None) -> None:
        super().__init__(f"{service} failed with status {status_code}")
        self.status_code = status_code
        self.retry_after = retry_after


def deliver(reply: FunctionReply) -> None:
    CONNECTIONS.function_calls.discard(reply.call)
    if hold := _holds.pop(reply.call, None):
        _replies[reply.call] = reply
        hold.release()


async def _exchange(send: Callable[[], int], hold: HoldKind) -> FunctionReply:
    held = hold()
    with SCHEDULER.lock:
        call = send()
        _holds[call] = held
        CONNECTIONS.function_calls.add(call)
    try:
        await held.wait()
    except BaseException:
        with SCHEDULER.lock:
            CONNECTIONS.function_calls.discard(call)
            _holds.pop(call, None)
        CHANNEL.send(CallClosed(clock.now(), call, 0))
        raise
    return _replies.pop(call)


async def _call(
    service: str, name: str, arguments: Any, real: Callable[[], Awaitable[Any]], hold: HoldKind
) -> Any:
    reply = await _exchange(lambda: announce(service, "CALL", name, arguments=arguments), hold)
    result = reply.value
    if reply.action == "run":
        ran = FunctionRan(reply.call, raised=True)

        def report() -> int:
            CHANNEL.send(ran)
            return ran.call

        try:
            result = await real()
        except BaseException:
            report()
            raise
        ran.raised = False
        reply = await _exchange(report, hold)
    if reply.action == "raise":
        raise ServiceError(service, *reply.value)
    if reply.action == "reset":
        raise ConnectionResetError(f"the connection to {service} was reset")
    return result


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
        elif "Injected" not in str(parameter.annotation):
            named[key] = value
    return plain({key: value for key, value in named.items() if key not in _INJECTED})


def _stand_in(service: str, name: str, real: Any) -> Callable[..., Any]:
    try:
        signature = inspect.signature(real)
    except ValueError:
        signature = None

    async def asynchronous(*args: Any, **kwargs: Any) -> Any:
        arguments = _arguments(signature, args, kwargs)
        return await _call(service, name, arguments, lambda: real(*args, **kwargs), LoopHold)

    def blocking(*args: Any, **kwargs: Any) -> Any:
        async def run() -> Any:
            return real(*args, **kwargs)

        arguments = _arguments(signature, args, kwargs)
        return run_blocking(_call(service, name, arguments, run, ThreadHold))

    return asynchronous if inspect.iscoroutinefunction(real) else blocking


def _rewire(function: Any, service: str, name: str) -> None:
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
    stand_in = _stand_in(service, name, real)
    constants = tuple(stand_in if c == "TARGET" else c for c in template.co_consts)
    function.__code__ = template.replace(co_consts=constants, co_name=code.co_name)


def wrap(spec: FunctionTarget) -> None:
    owner, name = import_reference(spec.target)
    target = getattr(owner, name)
    if hasattr(target, "args_schema"):  # A LangChain tool.
        bodies = [getattr(target, "func", None), getattr(target, "coroutine", None)]
        if not any(bodies):
            own = vars(type(target))
            bodies = [own.get("_run"), own.get("_arun")]
    else:
        bodies = [getattr(target, "__func__", target)]
    if not any(map(callable, bodies)):
        raise LoadError(f"{spec.target} is a {type(target).__name__}, not a function or a tool")
    for body in filter(None, bodies):
        # Inside any decorators: they may retry, and their code is shared with other functions.
        body = inspect.unwrap(getattr(body, "__func__", body) if len(bodies) > 1 else body)
        body = getattr(body, "func", body) if type(body).__name__ == "_TaskFunction" else body
        if inspect.isgeneratorfunction(body) or inspect.isasyncgenfunction(body):
            raise LoadError(f"{spec.target} is a generator, which a function service cannot be")
        if inspect.isfunction(body):
            _rewire(body, spec.service, name)
        elif len(bodies) == 1:
            setattr(owner, name, functools.wraps(body)(_stand_in(spec.service, name, body)))
        else:
            raise LoadError(f"{spec.target} is a tool whose body is not a Python function")
