"""Every plug-in, by name: ours, those of installed packages, and those of a scenario's files."""

from __future__ import annotations

import fnmatch
import functools
import importlib
import re
import traceback
import typing
from collections.abc import Callable, Iterator, Mapping
from importlib.metadata import entry_points
from types import ModuleType
from typing import Any, TypeVar

from pydantic import TypeAdapter

from graphchaos.common.errors import UsageError
from graphchaos.common.user_files import load_for_good
from graphchaos.plugin import builtin
from graphchaos.plugin.checks import Check
from graphchaos.plugin.faults import Fault
from graphchaos.plugin.services import HttpService, Service
from graphchaos.plugin.strategies import Strategy

GROUP = "graphchaos.plugins"
T = TypeVar("T")


class Shelf(Mapping[str, T]):
    """The plug-ins of one sort."""

    def __init__(self, sort: str, ours: Mapping[str, str]) -> None:
        self._sort = sort
        self._ours = ours
        self._loaded: dict[str, T] = {}
        self._origins = dict.fromkeys(ours, "graphchaos itself")

    def __getitem__(self, name: str) -> T:
        if name not in self._loaded:
            module, _, attribute = self._ours[name].partition(":")
            self._loaded[name] = getattr(importlib.import_module(f"graphchaos.{module}"), attribute)
        return self._loaded[name]

    def __contains__(self, name: object) -> bool:
        return name in self._origins

    def __iter__(self) -> Iterator[str]:
        return iter(self._origins)

    def __len__(self) -> int:
        return len(self._origins)

    def add(self, name: str, plugin: T, origin: str) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
            raise UsageError(f"{origin}: '{name}' cannot name a {self._sort}. Use a-z, 0-9 and _.")
        if name in self and self._loaded.get(name) is not plugin:
            first = self._origins[name]
            raise UsageError(f"{origin}: there is a {self._sort} '{name}' already, from {first}")
        self._loaded[name] = plugin
        self._origins.setdefault(name, origin)


class Registry:
    def __init__(self, paths: tuple[str, ...]) -> None:
        self.paths = paths
        self.faults: Shelf[type[Fault]] = Shelf("fault", builtin.FAULTS)
        self.services: Shelf[type[Service]] = Shelf("service kind", builtin.SERVICES)
        self.implied: Shelf[type[Service]] = Shelf("service", builtin.IMPLIED_SERVICES)
        self.checks: Shelf[Check] = Shelf("check", builtin.CHECKS)
        self.strategies: Shelf[Strategy] = Shelf("strategy", builtin.STRATEGIES)
        for origin, load in _installed():
            self._take(origin, load)
        for path in paths:
            self._take(f"the plug-in {path}", functools.partial(load_for_good, path))

    def __reduce__(self) -> tuple[Any, ...]:
        return registry, (self.paths,)

    def _take(self, origin: str, load: Callable[[], Any]) -> None:
        try:
            found = load()
            if isinstance(found, ModuleType):
                if not hasattr(found, "PLUGINS"):
                    raise UsageError(f"{origin}: it has no list named PLUGINS")
                found = found.PLUGINS
            for plugin in found if isinstance(found, list | tuple) else [found]:
                self._add(plugin, origin)
        except UsageError:
            raise
        except (Exception, SystemExit) as error:
            raise UsageError(f"{origin} is broken: {mishap(error)}") from None

    def _add(self, plugin: Any, origin: str) -> None:
        if isinstance(plugin, Check):
            TypeAdapter(plugin.setting)  # So that one which pydantic cannot read shows now.
            self.checks.add(plugin.name, plugin, origin)
        elif isinstance(plugin, Strategy):
            self.strategies.add(plugin.name, plugin, origin)
        elif isinstance(plugin, type) and issubclass(plugin, Fault):
            self.faults.add(_name(plugin, "type"), plugin, origin)
        elif isinstance(plugin, type) and issubclass(plugin, Service):
            self.services.add(_name(plugin, "kind"), plugin, origin)
        else:
            raise TypeError(f"{plugin!r:.80} is not a Fault, a Service, a Check or a Strategy")

    def kind_at(self, host: str) -> str | None:
        """The kind of service that stands for a real host."""
        for kind, service in self.services.items():
            patterns = service.real_hosts if issubclass(service, HttpService) else ()
            if any(fnmatch.fnmatchcase(host.lower(), pattern) for pattern in patterns):
                return kind
        return None


def registry(paths: tuple[str, ...] = ()) -> Registry:
    """Raises `UsageError` for a plug-in that is broken, or whose name is taken."""
    return Registry(paths) if paths else _without_files()


@functools.cache
def _without_files() -> Registry:
    return Registry(())


@functools.cache
def _installed() -> list[tuple[str, Callable[[], Any]]]:
    found = sorted(entry_points(group=GROUP), key=lambda entry: entry.name)
    return [(f"the installed plug-in '{each.name}' ({each.value})", each.load) for each in found]


def _name(model: type[Fault] | type[Service], key: str) -> str:
    model.model_rebuild()  # So that a setting which pydantic cannot read shows now.
    names = typing.get_args(model.model_fields[key].annotation)
    if len(names) != 1 or not isinstance(names[0], str):
        raise TypeError(f'{model.__name__} needs a line such as {key}: Literal["its_name"]')
    return names[0]


def mishap(error: BaseException) -> str:
    """What a plug-in raised, and at which of its lines."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [
        f
        for f in frames
        if not re.search(r"^<|[/\\](graphchaos|pydantic|importlib)[/\\]", f.filename)
    ]
    where = f" (at {own[-1].filename}:{own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}".rstrip(": ") + where
