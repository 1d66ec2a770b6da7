"""Has a template build the schemas that libraries put off until their first use.

All this only saves time, so a library that it does not suit loses nothing else.
"""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import pydantic

from graphchaos.worker.base.context import is_installed

_SDKS = ("openai", "anthropic")


def prepare_tools() -> None:
    """Those made since the collector was last frozen."""
    if tools := sys.modules.get("langchain_core.tools.base"):
        for tool in [each for each in gc.get_objects() if tools.BaseTool in type(each).__mro__]:
            # One with code of its own for this may give another answer later.
            if type(tool).__module__.startswith("langchain_core."):
                with suppress(Exception):
                    tool.tool_call_schema.model_json_schema()


def classes_used() -> list[str]:
    """The libraries' classes whose schemas this process has had to build, as `module:name`.

    An SDK builds another for each field that is a union: `module:name.field`.
    """
    models = list(_subclasses(pydantic.BaseModel))
    used: list[tuple[type, str]] = [
        (model, "")
        for model in models
        if model.model_config.get("defer_build") and vars(model).get("__pydantic_complete__")
    ]
    used += ((kind, "") for kind in _asked_of(_hints_cache) if isinstance(kind, type))
    unions = {id(union): union for union in _asked_of(_validator_cache)}
    for model in (each for each in models if each.__module__.partition(".")[0] in _SDKS):
        for name, field in vars(model).get("__pydantic_fields__", {}).items():
            if unions.pop(id(field.annotation), None):
                used.append((model, f".{name}"))
    return sorted(
        {
            f"{kind.__module__}:{kind.__name__}{field}"
            for kind, field in used
            if is_installed(getattr(sys.modules.get(kind.__module__), "__file__", None) or "")
        }
    )


def prepare_class(reference: str) -> None:
    module, _, path = reference.partition(":")
    name, _, field = path.partition(".")
    sdk = module.partition(".")[0]
    with suppress(Exception):
        kind = vars(sys.modules[module])[name]
        if field:
            _validator_cache(sdk)(kind.model_fields[field].annotation)
        elif pydantic.BaseModel in kind.__mro__:
            kind.model_rebuild(raise_errors=False, _parent_namespace_depth=0)
        else:
            _hints_cache(sdk)(kind, include_extras=True)


def _hints_cache(sdk: str) -> Any:
    return getattr(sys.modules.get(f"{sdk}._utils._transform"), "get_type_hints", None)


def _validator_cache(sdk: str) -> Any:
    return getattr(sys.modules.get(f"{sdk}._models"), "_CachedTypeAdapter", None)


def _asked_of(cache: Callable[[str], Any]) -> list[Any]:
    """The first argument of each call that the SDKs' `lru_cache`s remember."""
    tables = [each for each in gc.get_referents(*map(cache, _SDKS)) if type(each) is dict]
    return [key[0] for table in tables for key in table if type(key) is tuple and key]


def _subclasses(kind: Any) -> Iterator[Any]:
    for each in type.__subclasses__(kind):
        yield each
        yield from _subclasses(each)
