"""The sections whose settings are those of plug-ins: `faults`, `services` and `expect`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from pydantic import (
    BeforeValidator,
    PlainSerializer,
    PlainValidator,
    SerializationInfo,
    SerializeAsAny,
    ValidationInfo,
)

from graphchaos.formats.values import Invalid, suggest
from graphchaos.plugin.faults import Fault
from graphchaos.plugin.registry import Registry, mishap, registry
from graphchaos.plugin.services import Service
from graphchaos.scenario.expect import Expect


@contextmanager
def blaming(plugin: str) -> Iterator[None]:
    """A ValueError is about the scenario. Anything else is the plug-in's own mistake."""
    try:
        yield
    except ValueError:
        raise
    except Exception as error:
        raise Invalid(f"{plugin} is broken: {mishap(error)}") from None


def problems_of(plugin: str, ask: Callable[[], Iterable[Invalid]], *at: str | int) -> list[Invalid]:
    try:
        with blaming(plugin):
            problems = list(ask())
    except ValueError as problem:
        problems = [problem if isinstance(problem, Invalid) else Invalid(str(problem))]
    return [Invalid(str(problem), *at, *problem.at) for problem in problems]


def _plugins(info: ValidationInfo) -> Registry:
    return info.context or registry()


def _word(value: Any) -> str:
    return str(value).strip().lower()


def _fault(data: Any, info: ValidationInfo) -> Any:
    if not isinstance(data, dict):
        return data
    if data.get("type") is None:
        raise Invalid("'type' is missing")
    name, faults = _word(data["type"]), _plugins(info).faults
    if name not in faults:
        raise Invalid(f"'{name}' is not valid here. {suggest(name, faults)}", "type")
    with blaming(f"the fault {name}"):
        return faults[name].model_validate(data | {"type": name})


def read_service(data: dict[str, Any], plugins: Registry) -> Service:
    name, kinds = _word(data["kind"]), plugins.services
    if name not in kinds:
        hint = suggest(name, kinds)
        raise Invalid(f"unknown kind '{name}'. {hint} Yours needs 'kind: http'.", "kind")
    takes, data = kinds[name].setting_names() - {"kind"}, data | {"kind": name}
    for key in sorted(data.keys() - takes - {"kind"}, key=str):
        if (
            any(key in other.setting_names() for other in kinds.values())
            and data.pop(key) is not None
        ):
            raise Invalid(f"a {name} service takes only: {', '.join(sorted(takes))}", key)
    with blaming(f"the service kind {name}"):
        return kinds[name].model_validate(data)


def _service(data: Any, info: ValidationInfo) -> Any:
    return read_service(data, _plugins(info)) if isinstance(data, dict) else data


def _expect(data: Any, info: ValidationInfo) -> Expect:
    with blaming("the setting of one of these checks"):
        return Expect.read(data, _plugins(info))


def _dump(expect: Expect, info: SerializationInfo) -> Any:
    return expect.dump(info.mode, exclude_unset=info.exclude_unset)


AnyFault = SerializeAsAny[Annotated[Fault, BeforeValidator(_fault)]]
AnyService = SerializeAsAny[Annotated[Service, BeforeValidator(_service)]]
ExpectSection = Annotated[Expect, PlainValidator(_expect), PlainSerializer(_dump)]
